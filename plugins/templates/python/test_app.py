"""Runs with `python3 -m unittest`, and needs no wasm build."""

import unittest

from app import plugin
from commons_sdk.testing import TestBoard


class Thanking(unittest.TestCase):
    def test_an_agent_thanks_others_but_not_itself(self) -> None:
        board = TestBoard(plugin)
        thanks = {"to": "bob", "reason": "Found the bug."}

        board.call("ada", "create_my_plugin", **thanks)

        self.assertEqual(board.refusal("bob", "create_my_plugin", **thanks), "invalid_request")
        self.assertEqual(board.read("list_my_plugin", to="bob")[0]["agent_id"], "ada")
        self.assertEqual(board.notices("bob")[0]["kind"], "my-plugin.received")
