import base64
import html
import json
import quopri
import random
import re
import textwrap
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secrets_broker.needles import is_distinctive
from secrets_broker.scrubbing import Scrubber

SECRET = 'wJal/rXUt+nFEMI=K7"MD&ENG bPxé'


def scrubber_of(*values):
    scrubber = Scrubber()
    scrubber.settle(values)
    return scrubber


def streamed(scrubber, chunks):
    stream = scrubber.stream()
    return b"".join(map(stream.feed, chunks)) + stream.flush()


@pytest.mark.parametrize(
    "echo",
    [
        SECRET,
        quote(SECRET),
        quote(SECRET, safe=""),
        quote_plus(SECRET),
        quote(SECRET, safe="")
        .replace("%2F", "%2f")
        .replace("%2B", "%2b")
        .replace("%3D", "%3d")
        .replace("%C3%A9", "%c3%a9"),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1],
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        json.dumps(SECRET)[1:-1].replace("&", "\\u0026"),
        html.escape(SECRET),
    ],
)
def test_an_escaped_echo_is_masked_at_the_same_length(echo):
    assert scrubber_of(SECRET).text(f"<{echo}>") == "<" + "*" * len(echo.encode()) + ">"


@pytest.mark.parametrize("pair", ["{}:", "a:{}", "ab:{}", "api:{}", "someone@corp.example:{}", "\0apikey\0{}"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_secret_inside_base64_is_masked_whatever_stands_beside_it(pair, encode):
    echo = encode(pair.format(SECRET).encode())
    clean = scrubber_of(SECRET).bytes(echo)
    assert len(clean) == len(echo)
    assert clean.count(b"*") >= len(SECRET.encode()) * 8 // 6 - 1


def test_clean_data_is_returned_as_it_is():
    data = SECRET[:-1].encode() * 3
    assert scrubber_of(SECRET).bytes(data) is data
    assert Scrubber().empty
    assert Scrubber().bytes(data) is data


def test_text_with_a_lone_surrogate_is_scrubbed():
    assert scrubber_of("hunter2hunter2").text("\ud800 hunter2hunter2") == "\ud800 " + "*" * 14


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    secrets=st.lists(st.text("ab ", min_size=1, max_size=20), min_size=1, max_size=3),
    filler=st.lists(st.text("ab ,", max_size=5), min_size=4, max_size=4),
    size=st.integers(1, 30),
)
def test_chunking_changes_nothing_even_where_secrets_overlap(secrets, filler, size):
    data = "".join(gap + secret for gap, secret in zip(filler, [*secrets, ""], strict=False)).encode()
    expected = bytearray(data)
    for secret in secrets:
        for start in range(len(data)):
            if data.startswith(secret.encode(), start):
                expected[start : start + len(secret)] = b"*" * len(secret)
    scrubber = scrubber_of(*secrets)
    assert scrubber.bytes(data) == expected
    assert streamed(scrubber, [data[start : start + size] for start in range(0, len(data), size)]) == expected


def test_an_event_is_never_held_back():
    event = b"data: " + SECRET[:9].encode() + b"\n\n"
    assert scrubber_of(SECRET).stream().feed(event) == event


def test_what_is_held_back_doesnt_tell_a_right_guess_from_a_wrong_one():
    scrubber = scrubber_of("pk_0123456789abcdef")
    assert scrubber.stream().feed(b"guess pk_0123") == scrubber.stream().feed(b"guess pk_0129") == b"guess "


def test_a_stream_holds_back_no_more_than_an_escaped_secret_could_take():
    stream = scrubber_of("pk_0123456789abcdef").stream()
    assert sum(len(stream.feed(b"pk" * 500)) for _ in range(10)) > 9600


def test_rotated_values_stay_known_and_reach_a_stream_that_is_under_way():
    scrubber = Scrubber()
    stream = scrubber.stream()
    for number in range(50):
        scrubber.learn("owner", f"token-number-{number}")
    assert stream.feed(b"token-number-0 token-number-49\n") == b"*" * 14 + b" " + b"*" * 15 + b"\n"


def test_one_of_thousands_of_secrets_with_one_prefix_is_found():
    scrubber = scrubber_of(*(f"one-long-shared-prefix-{number:05}" for number in range(2000)))
    assert scrubber.text("one-long-shared-prefix-01999 one-long-shared-prefix-02000") == (
        "*" * 28 + " one-long-shared-prefix-02000"
    )


@pytest.mark.parametrize("charset", ["utf-16-le", "utf-16-be"])
def test_promise_5_an_echo_in_utf_16_is_masked(charset):
    data = '{"token": "abcd-1234-secret"}'.encode(charset)
    clean = streamed(scrubber_of("abcd-1234-secret"), [data[:31], data[31:]])
    assert clean == data[:22] + (b"*" * 31 + b"\0" if charset.endswith("le") else b"\0" + b"*" * 31) + data[-4:]


KEYS = [
    "wJalrXUtnFEMI/K7MDENG+bPxRfiCY0Zq41LmT9a==",
    "9f86d081884c7d659a2feaa0c55ad015",
    "Tr0ub4&dor%41\\n<3>!",
    SECRET,
]
ESCAPES = {
    "url": lambda text: quote(text, safe=""),
    "json": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "dotnet": lambda text: re.sub(r"[^A-Za-z0-9]", lambda sign: f"\\u{ord(sign[0]):04X}", text),
    "html": html.escape,
    "decimal": lambda text: re.sub(r"[^A-Za-z0-9]", lambda sign: f"&#{ord(sign[0])};", text),
    "named": lambda text: html.escape(text).replace("+", "&plus;").replace("/", "&sol;").replace("=", "&equals;"),
    "mail": lambda text: quopri.encodestring(text.encode()).decode(),
}


def masked_however_cut(scrubber, data):
    clean = scrubber.bytes(data)
    for cut in range(0, len(data), 3):
        assert streamed(scrubber, [data[:cut], data[cut:]]) == clean
    assert streamed(scrubber, [bytes([byte]) for byte in data]) == clean
    return clean


@pytest.mark.parametrize("key", KEYS)
def test_promise_5_any_three_escapes_in_any_order_hide_nothing(key):
    scrubber, pick = scrubber_of(key), random.Random(key)
    for _ in range(60):
        echo, names = key, pick.choices(list(ESCAPES), k=pick.randint(1, 3))
        for name in names:
            echo = ESCAPES[name](echo)
        data = f'"{echo}" is wrong'.encode()
        assert re.fullmatch(rb'"[*\n]+" is wrong', scrubber.bytes(data)), names
        assert scrubber.exposes(data)


@pytest.mark.parametrize("sign", ["_x{:04X}_", "\\{:03o}", "%u{:04x}", "[{}]"])
def test_an_escape_that_nobody_listed_hides_nothing(sign):
    echo = re.sub(r"[/+]", lambda found: sign.format(ord(found[0])), KEYS[0].rstrip("="))
    assert masked_however_cut(scrubber_of(KEYS[0]), f"a {echo} b".encode()) == b"a " + b"*" * len(echo) + b" b"


@pytest.mark.parametrize("letter", ["%{:02X}", "\\u{:04x}", "&#{};", "&#x{:x};", "{:02x}"])
def test_a_key_whose_every_letter_is_escaped_is_masked(letter):
    echo = "".join(letter.format(ord(char)) for char in KEYS[0]).encode()
    assert masked_however_cut(scrubber_of(KEYS[0]), echo) == b"*" * len(echo)


@pytest.mark.parametrize(("width", "end"), [(76, "\r\n"), (64, "\n"), (60, "\\n"), (20, "\n  "), (76, "%0D%0A")])
@pytest.mark.parametrize("key", KEYS[:3])
def test_promise_5_wrapped_base64_is_masked_at_every_alignment(key, width, end):
    scrubber = scrubber_of(key)
    for before in range(60):
        echo = end.join(textwrap.wrap(base64.b64encode(f"{'x' * before}{key}yy".encode()).decode(), width)).encode()
        clean = masked_however_cut(scrubber, echo) if before % 20 == 19 else scrubber.bytes(echo)
        assert clean.count(b"*") >= len(key) * 8 // 6 - 1


def test_a_key_that_is_cut_short_loses_a_long_piece():
    key = "ghp_" + "k3Xq9ZbT1vLm8RcW5nYd2HsF7gJp4AeU6oKi"
    assert scrubber_of(key).text(key[:-2]) == key[:16] + "*" * 16 + key[32:-2]


JWT_START = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJpc3MiOiJodHRwczovL2F1dGguY29ycC5leGFtcGxlIn0."


@pytest.mark.parametrize(
    "public",
    [
        "acme_live_",
        "xoxb-123456789012-1234567890123-",
        JWT_START,
        "IQoJb3JpZ2luX2VjEJr//////////wEaCXVzLWVhc3QtMSJHMEUCIQ" + "Zx71LmNw4Rt6Hq2Pp03Vb55K",
        "internationalization-",
    ],
)
def test_what_is_public_in_a_key_is_neither_masked_nor_a_start_for_guessing(public):
    rest = "k3Xq9ZbT1vLm8RcW5nYd2HsF" * (1 + public.startswith("IQo"))
    scrubber = scrubber_of(public + rest)
    for known in range(12):
        guess = (public + rest[:known]).encode()
        assert scrubber.bytes(guess) is guess
        assert not scrubber.exposes(guess)
        assert scrubber.stream().feed(b"a " + guess) == scrubber.stream().feed(b"a " + b"q" * len(guess))


@pytest.mark.parametrize(
    "password",
    ["admin", "Summer2024!", "P@ssw0rd1234!", "internationalization", "correct horse battery staple", "0" * 32],
)
def test_an_ordinary_password_is_masked_but_is_no_sign_of_a_leak(password):
    assert set(scrubber_of(password).text(password)) == {"*"}
    assert not scrubber_of(password).exposes(password.encode())


@pytest.mark.parametrize(
    "key", [*KEYS, "qzvkrtmwhxbdplsn", "qzvk rtmw hxbd plsn", "x7Kp2mQ9vLr4", "the-real-mail-token"]
)
def test_a_generated_key_is_distinctive(key):
    assert is_distinctive(key.encode())
