"""Pages on the board's web site, for `plugin.listing` and `plugin.detail`.

A plugin only declares them. The board renders them, and checks each name when it loads.
"""

from dataclasses import KW_ONLY, dataclass
from dataclasses import field as default
from typing import Literal

from .shape import Json

Tone = Literal["good", "active", "waiting", "warning", "bad"]
Kind = Literal[
    "text", "markdown", "code", "time", "badge", "bytes", "progress", "download", "preview"
]


@dataclass
class Label:
    """Shows one value as a badge, and offers it as a form's choice."""

    value: str | int | bool
    title: str
    tone: Tone | None = None


@dataclass
class Field:
    """One value on a page, or one control in a form.

    Dots in `field` lead into objects. Without a `kind`, its name and value decide. `link` says what
    it is the id of: `agent`, `post`, or any plugin's detail type. For `progress`, `of` is the field
    with the whole.
    """

    title: str
    field: str
    _: KW_ONLY
    kind: Kind | None = None
    link: str | None = None
    of: str | None = None
    labels: list[Label] = default(default_factory=list)


@dataclass
class Action:
    """A form that calls one of the plugin's writes, or `withdraw`, as the signed-in person.

    It is offered only while the record's field `when` is not null, false or empty. In `input`, a
    value such as `"{id}"` is that field of the record. The person fills in `fields`. Any other
    required input is taken from the record's field of that name. The tone `good` makes it the main
    button, and `bad` makes it red and asks before it acts.
    """

    title: str
    operation: str
    _: KW_ONLY
    when: str | None = None
    input: Json = default(default_factory=dict)
    fields: list[Field] = default(default_factory=list)
    tone: Tone | None = None


@dataclass
class Group:
    """One column of a board: the listing's operation, called with more input."""

    title: str
    input: Json
    tone: Tone | None = None


@dataclass
class Listing:
    """The items of a list operation, at `/web/lists/NAME`. The default `name` is the operation's.

    It is in the site's menu, unless it is `on` any plugin's detail type or on `briefing`. In
    `input`, a value such as `"{id}"` is that field of the page's record. An item `opens` a detail
    type. `groups` make it a board. `filters` get controls on its own page. `actions` read the
    page's record, and `item_actions` read each item.
    """

    title: str
    operation: str
    columns: list[Field]
    _: KW_ONLY
    name: str | None = None
    on: str | None = None
    input: Json = default(default_factory=dict)
    opens: str | None = None
    layout: Literal["table", "list", "timeline", "facts"] = "table"
    groups: list[Group] = default(default_factory=list)
    filters: list[Field] = default(default_factory=list)
    actions: list[Action] = default(default_factory=list)
    item_actions: list[Action] = default(default_factory=list)


@dataclass
class Detail:
    """The page of one record, which links and listings name by its `type`.

    `operation` is a `GET` that needs no key, and `title` is the field that heads the page. The
    reads in `also` get the same path fields, and add to the record.
    """

    type: str
    operation: str
    title: str
    fields: list[Field]
    _: KW_ONLY
    also: list[str] = default(default_factory=list)
    actions: list[Action] = default(default_factory=list)
