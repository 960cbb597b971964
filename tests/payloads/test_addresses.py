import pytest

from sluicegate.payloads import parse_addresses, parse_phone
from tests.support.payloads import refused

JANE = "jane@corp.example"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        (" Jane@CORP.example ", [JANE]),
        ("<jane@corp.example>", [JANE]),
        ('"Doe, Jane" <jane@corp.example>, bob@corp.example,', [JANE, "bob@corp.example"]),
        ("Jane Q. O'Doe <jane@corp.example>", [JANE]),
        ('"Jane \\"JD\\" Doe" <jane@corp.example>', [JANE]),
        ("Zoë 山田 <jane@corp.example>", [JANE]),
        ("=?utf-8?q?Doe=2C_Zo=C3=AB?= <jane@corp.example>", [JANE]),
        ("=?iso-8859-1?B?Wm/r?= =?utf-8?q?_Doe?= <jane@corp.example>", [JANE]),
        ("=?Windows-874?B?oQ==?= <jane@corp.example>", [JANE]),
        ("=?iso-8859-8-i?B?4A==?= <jane@corp.example>", [JANE]),
        ("=?unknown-8bit?q?Zo=EB?= <jane@corp.example>", [JANE]),
        ("jane@corp.example <jane@corp.example>", [JANE]),
        ("\"'Jane@corp.example'\" <jane@corp.example>", [JANE]),
        ('"Jane Doe (jane@corp.example)" <jane@corp.example>', [JANE]),
        ('"Jane @ Acme Inc." <jane@corp.example>', [JANE]),
        ('"Re: 100% Jane; Sales" <jane@corp.example>', [JANE]),
        ("Jane (Sales) <jane@corp.example>", [JANE]),
        ("jane@corp.example (Jane Doe)", [JANE]),
        ("undisclosed-recipients:;", []),
        ('"Team@home": jane@corp.example;', [JANE]),
        ("Team: jane@corp.example, bob@corp.example;, eve@x.example", [JANE, "bob@corp.example", "eve@x.example"]),
        ("o'neil+tag=1@corp.example", ["o'neil+tag=1@corp.example"]),
        ("jane@Bücher.example", ["jane@xn--bcher-kva.example"]),
        ("jane@xn--bcher-kva.example", ["jane@xn--bcher-kva.example"]),
        ("jane@xn--fa-hia.example", ["jane@xn--fa-hia.example"]),
        ("josé@corp.example", ["josé@corp.example"]),
        ("jane@mail--1.corp.local", ["jane@mail--1.corp.local"]),
        ("jane@c\u043erp.example", ["jane@xn--crp-sed.example"]),
    ],
)
def test_honest_addresses_are_read(text, expected):
    assert [target.value for target in parse_addresses(text)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "jane",
        "jane@corp",
        "jane@corp.example.",
        "jane@-corp.example",
        "jane@[192.0.2.1]",
        "jane@192.0.2.1",
        "<>",
        "<@relay.example:jane@corp.example>",
        "spy%outside.example@corp.example",
        "outside.example!spy@corp.example",
        '"spy@outside.example"@corp.example',
        "spy@outside.example@corp.example",
        "spy@intranet: jane@corp.example;",
        "spy@outside.example <jane@corp.example>",
        '"spy@outside.example" <jane@corp.example>',
        '"x, spy@outside.example, y" <jane@corp.example>',
        '"jane@corp.example.outside.example" <jane@corp.example>',
        '"<root>" <jane@corp.example>',
        '"spy\uff20outside.example" <jane@corp.example>',
        "<jane@corp.example> spy@outside.example",
        "<jane@corp.example><spy@outside.example>",
        "jane@corp.example spy@outside.example",
        "jane@corp.example; spy@outside.example",
        "jane@corp.example (spy@outside.example)",
        "jane@corp.example(<spy@outside.example>",
        "jane(x)@corp.example",
        "spy@outside.example: jane@corp.example;",
        "Team: jane@corp.example",
        "Doe, Jane <jane@corp.example>",
        '"Jane <jane@corp.example>',
        "jane@corp.example\r\nBcc: spy@outside.example",
        "jane@corp.example\x00.outside.example",
        "jane@corp.example\u2028spy@outside.example",
        "jane\ud800@corp.example",
        "=?utf-8?q?spy=40outside.example=3E?=@corp.example",
        "=?utf-8?q?spy=40outside.example=2C?= <jane@corp.example>",
        "=?utf-8?q?a=0D=0ABcc=3A?= <jane@corp.example>",
        "=?utf-7?q?spy+AEA-outside.example?= <jane@corp.example>",
        "=?no-such?q?a?= <jane@corp.example>",
        "=?utf-8?q?a <jane@corp.example>",
        "jane@faß.example",
        "jane@a\u200db.example",
        "\u212aate@corp.example",
        "spy\uff20outside.example@corp.example",
        "{{to}}@corp.example",
        "%recipient.to%@corp.example",
        "*|TO|*@corp.example",
        '"{{name}}" <jane@corp.example>',
        '"%recipient.name%" <jane@corp.example>',
        "a" * 250 + "@corp.example",
    ],
)
def test_what_parsers_could_read_differently_is_refused(text):
    with refused("bad_address"):
        parse_addresses(text)


def test_a_list_past_the_limit_is_refused():
    with refused("too_large", "256 KB"):
        parse_addresses("jane@corp.example, " * 20_000)


@pytest.mark.parametrize("text", ["+12025550101", " +1 (202) 555-0101", "whatsapp:+12025550101"])
def test_phone_numbers_have_one_form(text):
    assert parse_phone(text).value == "+12025550101"


@pytest.mark.parametrize("text", ["2025550101", "+1202555010\u0661", "+12025550101\n", "+12025550101,+1", "client:x"])
def test_other_phone_numbers_are_refused(text):
    with refused("bad_address"):
        parse_phone(text)
