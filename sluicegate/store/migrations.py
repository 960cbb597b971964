"""The stored format. A released migration never changes: add the next one.

Migration N takes a database from format N - 1 to format N, in one transaction. Both databases run the same text, with
the `{names}` in it taken from their DIALECTS.
"""

from sluicegate.store.base import StoreError

MIGRATIONS = (
    """
    CREATE TABLE migrations (version INTEGER PRIMARY KEY);

    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        token TEXT NOT NULL UNIQUE,
        agent TEXT NOT NULL UNIQUE,
        created DOUBLE PRECISION NOT NULL,
        ended DOUBLE PRECISION,
        body TEXT NOT NULL,
        sources TEXT NOT NULL
    );
    CREATE INDEX sessions_by_age ON sessions (created, id);
    CREATE TABLE bindings (server TEXT NOT NULL, session TEXT NOT NULL, PRIMARY KEY (server, session));
    CREATE INDEX bindings_by_session ON bindings (session);
    CREATE TABLE counters (
        session TEXT NOT NULL, name TEXT NOT NULL, value BIGINT NOT NULL, PRIMARY KEY (session, name)
    );

    CREATE TABLE log (
        n {row_number} PRIMARY KEY,
        hash TEXT NOT NULL,
        id TEXT NOT NULL,
        at DOUBLE PRECISION NOT NULL,
        verdict TEXT NOT NULL,
        observed INTEGER NOT NULL,
        server TEXT NOT NULL,
        destination TEXT NOT NULL,
        reasons TEXT NOT NULL,
        sessions TEXT NOT NULL,
        body TEXT NOT NULL
    );
    {log_index}
    -- 'start' is the link before the oldest row. 'head' is the newest link, where replicas have to agree on it.
    CREATE TABLE chain (name TEXT PRIMARY KEY, n BIGINT NOT NULL, hash TEXT NOT NULL);
    INSERT INTO chain VALUES
        ('start', 0, '0000000000000000000000000000000000000000000000000000000000000000'),
        ('head', 0, '0000000000000000000000000000000000000000000000000000000000000000');

    CREATE TABLE approvals (
        id TEXT PRIMARY KEY,
        digest TEXT NOT NULL,
        sessions TEXT NOT NULL,
        created DOUBLE PRECISION NOT NULL,
        expires DOUBLE PRECISION NOT NULL,
        state TEXT NOT NULL,
        decided_by TEXT,
        decided_at DOUBLE PRECISION,
        body TEXT NOT NULL
    );
    CREATE INDEX approvals_by_digest ON approvals (digest);
    CREATE INDEX approvals_by_age ON approvals (created, id);
    CREATE INDEX approvals_by_expiry ON approvals (expires);

    CREATE TABLE documents (kind TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, name));
    """,
)

# One narrow index serves every search of the log. One for each filter would cost every request a page each.
DIALECTS = {
    "sqlite": {
        "row_number": "INTEGER",
        "log_index": """
            CREATE TABLE log_index (
                n INTEGER PRIMARY KEY, at DOUBLE PRECISION, verdict TEXT, observed INTEGER, server TEXT,
                destination TEXT, reasons TEXT, sessions TEXT, id TEXT
            );
            CREATE TRIGGER log_pruned AFTER DELETE ON log BEGIN DELETE FROM log_index WHERE n = old.n; END;
        """,
    },
    "postgresql": {
        "row_number": "BIGINT",
        "log_index": """
            CREATE INDEX log_index ON log (n)
                INCLUDE (at, verdict, observed, server, destination, reasons, sessions, id);
        """,
    },
}

VERSION_QUERY = "SELECT max(version) FROM migrations"


def pending(version: int, dialect: str, *, read_only: bool) -> list[str]:
    """The scripts that bring a database of format `version` up to date."""
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The store has format {version}, and this Sluicegate knows formats up to {len(MIGRATIONS)}. "
            "Upgrade Sluicegate."
        )
    if read_only and version == 0:
        raise StoreError("That database holds no Sluicegate store. Check --state and --store.")
    if read_only and version < len(MIGRATIONS):
        raise StoreError(f"The store has the older format {version}. Start `sluicegate serve` once to upgrade it.")
    return [
        f"{script.format_map(DIALECTS[dialect])} INSERT INTO migrations VALUES ({number});"
        for number, script in enumerate(MIGRATIONS[version:], version + 1)
    ]
