import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
    filler=st.lists(st.text("ab \n", max_size=5), min_size=4, max_size=4),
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


def test_a_stream_holds_back_no_more_than_the_longest_spelling():
    stream = scrubber_of("pk_0123456789abcdef").stream()
    assert sum(len(stream.feed(b"pk" * 500)) for _ in range(10)) > 9950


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
