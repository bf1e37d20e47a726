"""SQLite FTS5, the baseline for search: Porter stemming, and a question's words joined by OR.

fts5.py fill DATABASE POSTS.json COUNT       repeats the posts; row ids are positions, from 1
fts5.py rank DATABASE QUESTIONS.json LIMIT   prints each question's row ids, best first
fts5.py time DATABASE QUESTIONS.json SECONDS asks for ten snippets on every core
"""

import json
import math
import os
import re
import resource
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle
from pathlib import Path

RANKED = "FROM posts WHERE posts MATCH ? ORDER BY rank LIMIT ?"


def any_word(question: str) -> str:
    return " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question)) or '""'


def fill(database: str, posts: list[str], count: int) -> None:
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(
            "CREATE VIRTUAL TABLE posts USING fts5(body, tokenize='porter unicode61')"
        )
        rows = zip(range(1, count + 1), cycle(posts))
        connection.executemany("INSERT INTO posts (rowid, body) VALUES (?, ?)", rows)
        connection.execute("INSERT INTO posts (posts) VALUES ('optimize')")


def rank(database: str, questions: list[str], limit: int) -> None:
    with closing(sqlite3.connect(database)) as connection:
        answers = (
            connection.execute(f"SELECT rowid {RANKED}", (any_word(question), limit))
            for question in questions
        )
        print(json.dumps([[rowid for (rowid,) in answer] for answer in answers]))


def measure(database: str, questions: list[str], seconds: int) -> None:
    threads, started = os.cpu_count() or 1, time.perf_counter()
    snippets = f"SELECT rowid, snippet(posts, 0, '', '', '', 32) {RANKED}"

    # sqlite3 gives up the interpreter's lock while a statement runs.
    def ask(thread: int) -> list[float]:
        times = []
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA mmap_size = 2000000000")
            for question in cycle(questions[thread::threads]):
                if (asked := time.perf_counter()) > started + seconds:
                    break
                connection.execute(snippets, (any_word(question), 10)).fetchall()
                times.append(time.perf_counter() - asked)
        return times

    with ThreadPoolExecutor(threads) as pool:
        times = sorted(taken for thread in pool.map(ask, range(threads)) for taken in thread)
    measurement = {
        "per_second": len(times) / (time.perf_counter() - started),
        "p99_milliseconds": times[math.ceil(len(times) * 0.99) - 1] * 1e3,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
    }
    print(json.dumps(measurement))


if __name__ == "__main__":
    _, action, path, texts_file, number = sys.argv
    texts = json.loads(Path(texts_file).read_bytes())
    if action == "fill":
        fill(path, texts, int(number))
    elif action == "rank":
        rank(path, texts, int(number))
    else:
        measure(path, texts, int(number))
