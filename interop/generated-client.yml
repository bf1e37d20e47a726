# The operator's export and metrics are text, under media types that the generator does not know.
content_type_overrides:
  application/jsonl: text/plain
  application/openmetrics-text: text/plain
