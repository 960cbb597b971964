-- A SQLite state in format 1. It never changes: every later release has to open it.
BEGIN TRANSACTION;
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
INSERT INTO "approvals" VALUES('apr_a','digest_a','	ses_a	',100.0,200.0,'approved','ada',120.0,'{"id":"apr_a","digest":"digest_a","sessions":["ses_a"],"server":"mailer","decision":"dec_1","action":"send","subject":{"To":["a@corp.example"]},"created":100.0,"expires":200.0}');
CREATE TABLE bindings (server TEXT NOT NULL, session TEXT NOT NULL, PRIMARY KEY (server, session));
INSERT INTO "bindings" VALUES('mailer','ses_a');
CREATE TABLE chain (name TEXT PRIMARY KEY, n BIGINT NOT NULL, hash TEXT NOT NULL);
INSERT INTO "chain" VALUES('start',2,'8179019656d5669b9416198fe83d9ccdbf9ad9ab9b3ad060f90dea44904fd11f');
INSERT INTO "chain" VALUES('head',0,'0000000000000000000000000000000000000000000000000000000000000000');
CREATE TABLE counters (
        session TEXT NOT NULL, name TEXT NOT NULL, value BIGINT NOT NULL, PRIMARY KEY (session, name)
    );
INSERT INTO "counters" VALUES('ses_a','sends',2);
CREATE TABLE documents (kind TEXT NOT NULL, name TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, name));
INSERT INTO "documents" VALUES('pin','mailer','{"send":"abc"}');
CREATE TABLE log (
        n INTEGER PRIMARY KEY,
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
INSERT INTO "log" VALUES(3,'18d6852b7c9308e83e71143d2d1881bca65c65decc6ad927e4e0422e57dd67bb','dec_3',3.0,'allow',0,'','','		','		','{"id":"dec_3","at":3.0,"kind":"http","verdict":"allow","action":"POST https://api.postmarkapp.com/email"}');
INSERT INTO "log" VALUES(4,'8d250a4e53478ea0e1894c99ba220722ea87139ab25b36196fea793a16199849','dec_4',1800000000.123456,'deny',1,'a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00','a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00','	session_tainted	bcc_not_allowed	','	ses_a	a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00	','{"id":"dec_4","at":1800000000.123456,"kind":"http","verdict":"deny","action":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","server":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","client":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","sessions":["ses_a","a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00"],"destination":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","observed":true,"findings":[{"reason":"session_tainted","message":"It was refused.","fix":"Do this.","rule":"rules.yaml:7","detail":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00"},{"reason":"bcc_not_allowed","message":"It was refused.","fix":"Do this.","rule":null,"detail":null}],"rule":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","targets":[["to","email","a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00"]],"removed":["a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00"],"effect":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","tainted":true,"private":true,"gate":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","call":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","approval":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","digest":"a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00","policy":"p"}');
INSERT INTO "log" VALUES(5,'67cb2ae441eff72fa6535e9dd77063eb2bc981956ff9f64f5f4d1f1d11c83ec5','prune_cd46930e9af584fb',1798226367.0421734,'note',0,'','','		','		','{"id":"prune_cd46930e9af584fb","at":1798226367.0421734,"kind":"event","verdict":"note","action":"log pruned through row 2"}');
CREATE TABLE log_index (
                n INTEGER PRIMARY KEY, at DOUBLE PRECISION, verdict TEXT, observed INTEGER, server TEXT,
                destination TEXT, reasons TEXT, sessions TEXT, id TEXT
            );
INSERT INTO "log_index" VALUES(3,3.0,'allow',0,'','','		','		','dec_3');
INSERT INTO "log_index" VALUES(4,1800000000.123456,'deny',1,'a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00','a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00','	session_tainted	bcc_not_allowed	','	ses_a	a\u0000b\ud800 ''\"; DROP TABLE log; -- ? $1 %_\\x41\t\n\u2028 \u00e9\ud83d\ude00	','dec_4');
CREATE TABLE migrations (version INTEGER PRIMARY KEY);
INSERT INTO "migrations" VALUES(1);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        token TEXT NOT NULL UNIQUE,
        agent TEXT NOT NULL UNIQUE,
        created DOUBLE PRECISION NOT NULL,
        ended DOUBLE PRECISION,
        body TEXT NOT NULL,
        sources TEXT NOT NULL
    );
INSERT INTO "sessions" VALUES('ses_a','token_a','agent',100.0,NULL,'{"expires":200.0,"values":{"customer":["a@b.example"]},"binds":["mailer"],"profile":"p"}','{"label":"private","what":"read_file","at":111.0,"decision":null,"call":"call_1"}
{"label":"tainted","what":"GET https://web.example/page","at":110.5,"decision":"dec_read","call":null}
');
INSERT INTO "sessions" VALUES('ses_b','token_b','b',100.0,150.0,'{"expires":200.0,"values":{},"binds":[],"profile":null}','');
CREATE INDEX sessions_by_age ON sessions (created, id);
CREATE INDEX bindings_by_session ON bindings (session);
CREATE TRIGGER log_pruned AFTER DELETE ON log BEGIN DELETE FROM log_index WHERE n = old.n; END;
CREATE INDEX approvals_by_digest ON approvals (digest);
CREATE INDEX approvals_by_age ON approvals (created, id);
CREATE INDEX approvals_by_expiry ON approvals (expires);
COMMIT;
