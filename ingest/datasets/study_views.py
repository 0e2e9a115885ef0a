"""Views of the tokens and words that each study needs, so that a user encodes only those."""

from collections.abc import Sequence

from ...store.commit import Commit

WORD_TABLES = ("binder", "valence_task", "concreteness_task", "animacy_task", "verbnet_tasks")
CONTEXT_TABLES = ("object_animacy_task", "causative_task")

# Each view, the tables that it reads, and its query.
VIEWS = {
    "proietti_tokens": (
        ("proto_roles", "alternation"),
        """SELECT unnest([token_id, arg_id]) AS token_id FROM proto_roles
           WHERE protocol = 'spr2' AND part = 'train' AND role IN ('nsubj', 'dobj')
           UNION SELECT token_id FROM alternation""",
    ),
    "chersoni_words": (WORD_TABLES, " UNION ".join(f"SELECT word FROM {table}" for table in WORD_TABLES)),
    "chersoni_tokens": (
        CONTEXT_TABLES,
        " UNION ".join(f"SELECT token_id FROM {table}" for table in CONTEXT_TABLES),
    ),
}


def add_study_views(commit: Commit, loaded: Sequence[str]) -> None:
    """Add each view that the `loaded` tables complete, unless its name is taken."""
    tables = set(commit.names("table"))
    for name, (needed, query) in VIEWS.items():
        if set(needed) & set(loaded) and set(needed) <= tables and not commit.find(name, "table", "view"):
            commit.put_view(name, query, replace=False)
