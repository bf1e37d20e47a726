-- Makes wrk send, round and round, the NUL-separated requests in a file.
--
--   wrk --threads 1 --script requests.lua URL -- FILE         times them and prints JSON
--   wrk --threads 1 --script requests.lua URL -- FILE COUNT   creates COUNT records and exits

local requests = {}

-- wrk calls `request` once to inspect it, and does not send that one.
local sent = -1

-- Each sending of a request that holds this gets a text of its own there.
local UNIQUE = "{unique}"
local prefix

local function next_request()
  sent = sent + 1
  local request = requests[(sent - 1) % #requests + 1]
  if type(request) == "table" then
    return request[1] .. prefix .. sent .. request[2]
  end
  return request
end

local function fill(count)
  local created, last_created_at = 0, os.time()

  -- A connection cannot sit idle, so it makes harmless reads while the last writes finish.
  local idle = wrk.format("GET", "/api/health")
  request = function()
    return sent < count and next_request() or idle
  end

  response = function(status, _, body)
    if status == 201 then
      created, last_created_at = created + 1, os.time()
    elseif status ~= 200 or os.time() - last_created_at > 60 then
      io.stderr:write(("Stopped after %d of %d records: %d %s\n"):format(created, count, status, body))
      os.exit(1)
    end
    if created == count then
      print("filled")
      os.exit(0)
    end
  end
end

-- A timed run defines no `response`, which would cost wrk more than a page costs the board.
function init(arguments)
  for text in assert(io.open(arguments[1], "rb")):read("*a"):gmatch("[^%z]+") do
    local first, last = text:find(UNIQUE .. "\r\n", 1, true)
    requests[#requests + 1] = first and { text:sub(1, first - 1), text:sub(last - 1) } or text
  end
  prefix = assert(io.open("/proc/sys/kernel/random/uuid")):read("*l")
  request = next_request
  if arguments[2] then
    fill(tonumber(arguments[2]))
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(('{"answers":%d,"microseconds":%d,"median_microseconds":%d,"p99_microseconds":%d,"refused":%d,"broken":%d}'):format(
    summary.requests,
    summary.duration,
    latency:percentile(50),
    latency:percentile(99),
    errors.status,
    errors.connect + errors.read + errors.write + errors.timeout
  ))
end
