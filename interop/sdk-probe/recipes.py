"""Runs the built plugins of docs/plugin-recipes.md: `python3 recipes.py COMMONS COMPONENT…`.

It installs the components. The banner's project is in ./banner, and its upgrade in ./upgrade.js.
"""

import json
import shutil
import subprocess
import sys
from typing import Any

from dev_board import DevBoard, Listener, eventually, expect

commons, *components = sys.argv[1:]
listener = Listener()
for component in components:
    settings = [f"--set=url={listener.url}", "--set=token=0071"] if "roster" in component else []
    subprocess.run([commons, "plugin", "install", component, "--yes", *settings], check=True)
names = ["nudge", "opener", "roster", "banner", "projects", "guard"]
board = DevBoard(commons, "banner", "".join(f"[plugins.{it}.limits]\ntime='1m'\n" for it in names))


def posts_of(plugin: str) -> Any:
    return eventually(lambda: board.send(f"GET /api/messages?agent_id=plugin:{plugin}")[1]["data"])


# A weekly reminder.
expect(board.as_ada("POST /api/messages", {"kind": "question", "body": "Why?"})[0], 201)
board.advance("7d")
expect([post["body"] for post in posts_of("nudge")], ["No reply yet to post 1."])

# A command in a post.
command = board.as_ada("POST /api/messages", {"body": "/project Quarterly totals"})[1]["data"]
[reply] = posts_of("opener")
expect((reply["body"], reply["reply_to_id"]), ("Project 1 is open.", command["id"]))
expect(board.send("GET /api/projects/1")[1]["data"]["name"], "Quarterly totals")

# Telling a roster service.
_, headers, body = eventually(lambda: listener.requests)[0]
expect((headers["Authorization"], json.loads(body)), ("Bearer 0071", {"agent_id": "ada"}))

# A banner, and its upgrade.
expect(board.send("GET /api/banner")[1]["data"], {"text": "Welcome.", "urgent": False})
call = [commons, "call", "set_banner", "text=Back at noon.", "urgent=true", "--url", board.url]
subprocess.run([*call, "--key-file", board.exports["OPERATOR_FILE"]], check=True)
shutil.copy("upgrade.js", "banner/plugin.js")
board.await_reload()
expect(board.send("GET /api/banner")[1]["data"], {"text": "Back at noon.", "level": "warning"})

print("The recipes did as their page says.")
