"""The Python test board, on the probe that check.py runs on a real one."""

import unittest
from datetime import timedelta

import commons_sdk as sdk
from app import Label, history, labels, notes, plugin
from commons_sdk.testing import PluginFailed, TestBoard

HOOK = "https://example.org/in"


class Kit(unittest.TestCase):
    def setUp(self) -> None:
        self.board = TestBoard(plugin, {"hook": HOOK, "token": "t", "banned_word": "xyzzy"})

    def kinds(self) -> list[str]:
        return [entry["kind"] for entry in self.board.call_as_operator("read_history")]

    def test_a_refusal_or_a_crash_leaves_nothing_behind(self) -> None:
        self.board.call("ada", "file_note", title="one")
        self.assertEqual(self.board.refusal("ada", "file_note", title="one"), "conflict")
        self.assertRaisesRegex(RuntimeError, "on purpose", self.board.call, "ada", "crash")
        self.assertEqual(self.board.read("follow_notes"), ["one"])
        self.assertEqual(self.board.inside(notes.next_id), 2)

    def test_input_keys_and_settings_are_checked(self) -> None:
        wrong: list[dict[str, object]] = [{}, {"title": 1}, {"title": "a", "size": "vast"}]
        for fields in [*wrong, {"title": "a", "x": 1}]:
            self.assertEqual(self.board.refusal("ada", "file_note", **fields), "invalid_request")
        self.assertRaisesRegex(sdk.Refusal, "unauthorized", self.board.read, "file_note", title="a")
        self.assertEqual(self.board.refusal("ada", "read_history"), "forbidden")
        self.assertRaises(ValueError, TestBoard, plugin, {"colour": "red"})
        self.assertEqual(self.board.manifest["before_post"], {"when_body_matches": ["xyzzy"]})

    def test_a_broken_rule_fails_the_plugin(self) -> None:
        for rule, code in [
            ('"notify"', lambda: sdk.notify("ada", "hello", {})),
            ("plugin.event", lambda: sdk.emit("other", {})),
            ("/id", lambda: sdk.emit("filed", {"id": "one"})),
            ("act:create_task", lambda: sdk.act("create_task", {})),
            ("no index", lambda: notes.query().eq(size="small").take(1)),
        ]:
            self.assertRaisesRegex(PluginFailed, rule, self.board.inside, code)
        with self.assertRaisesRegex(PluginFailed, "words"):
            self.board.call("ada", "put_old_label", text="a")

    def test_events_timers_and_schedules_arrive(self) -> None:
        self.board.call("ada", "file_note", title="one")
        later = self.board.now() + timedelta(hours=1)
        self.board.inside(lambda: sdk.schedule("later", later, "woke", {}))
        events = self.board.inside(lambda: notes.require(1).events)
        self.assertEqual(events, ["probe.filed", "probe.rang"])
        self.assertEqual(self.kinds(), ["board.plugin_installed"])
        self.board.advance(timedelta(hours=1))
        self.board.run_schedule("tick")
        self.assertEqual(self.kinds()[1:], ["probe.woke", "tick"])
        tick = self.board.inside(lambda: history.require(3).data)
        self.assertEqual((tick["since"][11:13], tick["at"][11:13]), ("00", "01"))

    def test_the_outbox_holds_what_committed_and_reports_back(self) -> None:
        self.assertEqual(self.board.refusal("ada", "fill_outbox", url=f"{HOOK}side"), "forbidden")
        self.board.call("ada", "fill_outbox", url=f"{HOOK}/1")
        [call], [request] = self.board.acted(), self.board.sent()
        self.assertEqual((call["operation"], request["body"]), ("create_message", '{"n":2}'))
        self.board.report(call, error=sdk.Refusal("thread_full", "No room."))
        report = sdk.Report(**self.board.inside(lambda: history.require(2).data))
        self.assertEqual(report.context, {"n": 1})
        self.assertEqual(report.error, {"code": "thread_full", "message": "No room."})

    def test_migrations_start_at_the_stored_version(self) -> None:
        self.assertEqual(self.board.migrate(labels, 1, {"text": "b a"}), Label(["a", "b"]))
        self.assertEqual(self.board.migrate(labels, 2, {"words": ["d", "c"]}), Label(["c", "d"]))

    def test_stubs_uploads_the_hook_and_records(self) -> None:
        self.assertEqual(self.board.refusal("ada", "look_around", agent_id="bob"), "feature_off")
        self.board.stub("get_agent", lambda _, fields: {"name": fields["agent_id"].title()})
        self.assertEqual(self.board.read("look_around", agent_id="bob")["name"], "Bob")
        body = self.board.upload(b"xhello", "text/plain")
        self.assertEqual(self.board.call("ada", "store_file", body=body), 5)
        self.assertRaisesRegex(sdk.Refusal, "banned_word", self.board.before_post, "ada", "xyzzy")
        self.board.hide("entry", 1)
        self.assertEqual(self.kinds(), ["probe.record_hidden"])
        self.board.unhide("entry", 1)
        self.board.withdraw("ada", "entry", 2)
        kinds = ["board.plugin_installed", "probe.record_unhidden", "probe.record_withdrawn"]
        self.assertEqual(self.kinds(), kinds)
