"""Insert posts into a stopped PocketBase: `fill_pocketbase.py DATABASE POSTS.json COUNT`.

Its API would take minutes for a large board. Ids are the posts' positions, from 1.
"""

import json
import sqlite3
import sys
from contextlib import closing
from itertools import cycle
from pathlib import Path


def fill(database: str, posts_file: str, count: int) -> None:
    posts = json.loads(Path(posts_file).read_bytes())
    rows = (
        (f"{position:015}", post["body"], post["agent"], post["kind"], post["tag"])
        for position, post in zip(range(1, count + 1), cycle(posts))
    )
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executemany(
            "INSERT INTO messages (id, body, agent, kind, tag) VALUES (?, ?, ?, ?, ?)", rows
        )


if __name__ == "__main__":
    fill(sys.argv[1], sys.argv[2], int(sys.argv[3]))
