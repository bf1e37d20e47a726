"""The Python test board's storage, against the cases that the real board passes."""

import json
import unittest
from pathlib import Path
from typing import Any

from commons_sdk.native.store import Documents
from commons_sdk.native.types import Err, PluginFailed

CASES = Path(__file__).parents[2] / "plugins/sdk/tests/storage_cases.json"


def perform(documents: Documents, step: list[Any]) -> object:
    match step:
        case "put", key, value:
            documents.put(key, json.dumps(value))
            return None
        case "get", key:
            return json.loads(documents.stored.get(key, "null"))
        case "delete", key:
            return documents.stored.pop(key, None) is not None
        case "count", query:
            return documents.count(query)
    query, names = step[1], []
    while True:
        page = documents.find(query)
        names += [json.loads(document.value)["n"] for document in page.documents]
        if page.cursor is None:
            return names
        query = query | {"cursor": page.cursor}


class Storage(unittest.TestCase):
    def test_the_test_board_passes_the_real_boards_storage_cases(self) -> None:
        for case in json.loads(CASES.read_text("utf-8")):
            documents = Documents(case["collection"])
            for key, document in case["documents"].items():
                documents.put(key, json.dumps(document))
            for step, expected in case["steps"]:
                try:
                    outcome = perform(documents, step)
                except Err as error:
                    outcome = error.value.code
                except PluginFailed:
                    outcome = "plugin_failed"
                self.assertEqual(outcome, expected, f"{case['name']}: {step}")
