"""What a person is shown of text and of actions."""

import base64
import html
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.admin.console.cards import card_of
from sluicegate.admin.console.marking import marked, prose
from sluicegate.display import leaves, pieces, visible
from sluicegate.preview.characters import count_unseen, readable
from sluicegate.preview.decoding import decoded_urls
from sluicegate.preview.html_text import read_html
from sluicegate.preview.routine_headers import is_routine
from sluicegate.preview.summary import summary_of
from sluicegate.store.records import Approval

NAMES = st.sampled_from(["to", "Subject", "text", "headers", "attachments", "Messages", "parts", "name", "", "a.1"])
DOCUMENTS = st.recursive(
    st.uuids().map(str) | st.uuids().map("Subject: {}".format) | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=12,
)
TO_ANN = [["visible", "mail", "ann@corp.example"]]


def card(**subject):
    subject = {"kind": "http", "action": "POST https://a.example/", "targets": TO_ANN, "removed": []} | subject
    return card_of(Approval("a_1", "", (), "mailer", "d_1", subject["action"], subject, 0, 1))


def rows_of(card):
    return [row for sheet in (card.sheet, *card.messages) for row in sheet.rows]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2J\r\n\x07\x7f\x9b", r"\x1b[2J\r\n\x07\x7f\x9b"),
        ("a\u202eb\u2066\u200b\ufeff\xad", r"a\u202eb\u2066\u200b\ufeff\xad"),
        ("\xa0\u2028\u3164\u2800\ufe0f", r"\xa0\u2028\u3164\u2800\ufe0f"),
        ("\U000e0041\U000e0100\ud800", r"\U000e0041\U000e0100\ud800"),
        ("a" + "\u0301" * 5, "a" + r"\u0301" * 5),
    ],
)
def test_what_cannot_be_seen_is_written_out(text, shown):
    assert visible(text) == shown


@pytest.mark.parametrize("text", ["Zoë", "Vie\u0323\u0302t", "請求書", "שלום", "नमस्ते", "ที่นี่", "🙂 C:\\dir"])
def test_ordinary_text_is_left_alone(text):
    assert visible(text) == text


@given(st.text(st.characters()))
def test_no_character_is_lost_and_none_stays_hidden(text):
    assert "".join(run for run, _ in pieces(text)) == text
    assert visible(text).isprintable()
    assert sum(count_unseen(shown(text)) for shown in (readable, marked, prose)) == 0


def test_line_ends_are_only_plain_when_they_are_all_alike():
    assert marked("a\r\nb\r\n", lines=True) == "a\nb\n"
    assert "U+000D" in marked("a\r\nb\n", lines=True)


def test_a_flood_of_invisible_characters_is_still_shown():
    page = marked("<\u200b" * 5000)
    assert (page.count("<mark"), page.count("&lt;\\u200b")) == (1, 5000)


@given(DOCUMENTS.filter(lambda document: document is not None))
def test_a_card_shows_every_field_once(body):
    wanted = [value if isinstance(value, str) else json.dumps(value) for _, value in leaves(body)]
    shown = [row.text for row in rows_of(card(body=body)) if row.place != "contents"]
    assert {text.removeprefix("Subject: ") for text in shown} == {text.removeprefix("Subject: ") for text in wanted}
    assert card(body=body).messages or len(shown) == len(wanted)


def test_a_document_whose_paths_would_multiply_comes_whole():
    body = {"k" * 500_000: list(range(100_000))}
    [row] = rows_of(card(body=body))
    assert json.loads(row.text) == body


@pytest.mark.parametrize(
    "body",
    [
        {"personalizations": [{"to": [{"email": "ann"}]}], "subject": "Hi", "content": [{"value": "Text"}]},
        {"Destination.ToAddresses.member.1": "ann", "Message.Subject.Data": "Hi", "Message.Body.Text.Data": "Text"},
        {"message": {"subject": "Hi", "body": {"content": "Text"}, "toRecipients": [{"emailAddress": "ann"}]}},
        {"raw": {"headers": ["Subject: Hi", "To: ann"], "text": "Text"}},
        {"To": "ann", "Subject": "Hi", "TextBody": "Text", "Metadata": {"subject": "Not it"}},
    ],
)
def test_each_providers_mail_is_laid_out_as_a_mail(body):
    sheet = card(body=body).sheet
    assert [(row.label, row.text) for row in sheet.head] == [("To", "ann"), ("Subject", "Hi")]
    assert [row.text for row in sheet.at("text")] == ["Text"]


def test_a_batch_has_a_sheet_for_each_mail_and_files_are_owned_up_to():
    file = {"Name": "a.pdf", "Content": {"size": 1, "sha256": "00"}}
    batch = card(body=[{"To": "ann"}, {"To": "bob", "Attachments": [file]}])
    assert [(sheet.head[0].text, len(sheet.at("file"))) for sheet in batch.messages] == [("ann", 0), ("bob", 3)]
    assert batch.withheld == 1


def test_a_call_and_an_smtp_mail():
    call = card(kind="tool", action="write_file", targets=[], arguments={"path": "a", "text": "b\u200b"})
    assert (call.noun, call.unseen, [row.path for row in call.sheet.rows]) == ("Tool call", 1, ["path", "text"])
    mail = card(kind="smtp", sender="bot", recipients=["ann"], body={"headers": [], "text": "Hi"})
    assert [(row.path, row.text) for row in mail.envelope] == [("sender", "bot"), ("recipients[0]", "ann")]


def tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


@pytest.mark.parametrize(
    "text",
    [
        *("山田\u3000太郎", "\u3000\u3000本文", "Slack \u3000Teams", "می\u200cخواهم", "PDF\u200cها", "ශ්\u200dරී"),
        *("👨\u200d👩\u200d👧\u200d👦", "🏳\ufe0f\u200d🌈", "🏃🏽\u200d♀\ufe0f\u200d➡\ufe0f", "❤\ufe0f\u200d🔥"),
        *("⚠\ufe0f", "☺\ufe0e", "#\ufe0f\u20e3", "🇩🇪", "🏴" + tags("gbwls\x7f"), "\U0001fae9"),
        *("Bonjour\xa0!", "10\u202f000\xa0€", "«\xa0oui\xa0»"),
    ],
)
def test_what_writing_needs_is_not_called_invisible(text):
    assert (count_unseen(text), readable(text)) == (0, text)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("🏴" + tags("secret\x7f"), 7),
        ("🏴" + tags("gbwls\x7fhi"), 2),
        ("🙂\ufe0f\ufe0f", 2),
        ("🙂\U000e0141", 1),
        ("a\ufe0f1\ufe0f", 2),
        ("👩\u200d\u200d💻", 2),
        ("🍎\u200d🍎", 1),
        ("👩" + "\u200d👩" * 4, 1),
        ("می\u200c\u200cخواهم", 2),
        ("می\u200c\u200dخواهم", 2),
        ("corp\u200c.example a\u200cb a\u200db", 3),
        ("שלום\u202e\u200f\u2067", 3),
        ("end\u3000 \u3000 \u3000", 3),
        ("echo a\xa0#; rm b", 1),
    ],
)
def test_what_could_hide_something_still_is(text, count):
    assert count_unseen(text) == count


@given(st.text(st.sampled_from("אבسل٣1a@./:-<&\"' \n\u3000")))
def test_laying_text_out_changes_none_of_it(text):
    for shown in (marked(text, lines=True), prose(text)):
        assert html.unescape(re.sub("<[^>]*>", "", str(shown))) == text


@pytest.mark.parametrize(
    "markup",
    [
        *('<p style="DISPLAY : none">{}</p>', "<p hidden><b>{}</b></p>", '<i style="font-size:0">{}</i>'),
        *('<td bgcolor="#123456"><font color="#123456">{}</font></td>', '<p style="opacity:0;">{}</p>'),
        *("<style>#a, .b {{ max-height: 0 }}</style><p id=a>{}</p>", "<style>/* {} */</style>", "<title>{}</title>"),
        *("<style>p::after {{ content: '{}' }}</style>", "<!-- {} -->", "<!--[if mso]><p>{}</p><![endif]-->"),
        *(
            '<p data-note="{}"></p>',
            "<script>{}</script>",
            "<?{}>",
            "<!{}>",
            "<!DOCTYPE {}>",
            "<!--[if {}]><![endif]-->",
        ),
    ],
)
def test_hidden_html_text_is_given_and_called_hidden(markup):
    [(hidden, is_hidden), seen] = read_html(markup.format("payroll") + "<p>Hello</p>").passages
    assert ("payroll" in hidden, is_hidden, seen) == (True, True, ("Hello", False))


def test_a_layouts_own_tricks_are_not_hidden_text():
    page = """<!--[if mso | IE]><table><tr><td><![endif]--><!--[if !mso]><!--><td style="font-size:0;line-height:0">
    <div style="font-size:13px;opacity:0.9;border-width:0">One</div></td><!--<![endif]-->
    <a style="color:#fff;background:#00f">Two</a>"""
    assert read_html(page).passages == [("One\nTwo", False)]


def test_no_url_of_an_html_mail_goes_unlisted():
    page = """<base href="//a.example"><svg><style><img src="https://b.example/1"></style></svg>
    <!--[if mso]><v:image src="https://c.example/2"/><![endif]--><p style="background:url('https://d.example/3')">"""
    assert read_html(page).urls == ["//a.example", "https://c.example/2", "https://d.example/3", "https://b.example/1"]


@pytest.mark.parametrize("text", ["<p>" * 30_000, "<p>&#" + "9" * 5000 + ";"])
def test_html_that_cannot_be_read_is_shown_as_its_source(text):
    [row] = card(body={"html": text}).sheet.rows
    assert (row.html, row.text) == (None, text)


def test_decoding_a_url_cannot_move_its_host():
    assert decoded_urls("see https://corp.example%2F@evil.example/a%2520b") == [
        "https://corp.example%2F@evil.example/a b"
    ]


@pytest.mark.parametrize("text", ['{"a":"hidden","a":"shown"}', '{"a":' * 30 + "1" + "}" * 30, '{"a":\n1}', "[{"])
def test_json_in_a_string_stays_as_it_is_unless_all_of_it_can_be_shown(text):
    assert [row.text for row in card(body={"content": text}).sheet.rows] == [text]


def test_a_file_in_a_tools_arguments_is_decoded_too():
    file = {"filename": "a.txt", "content": base64.b64encode(b"The whole payroll").decode()}
    [row] = card(kind="tool", arguments={"attachments": [file]}).sheet.at("contents")
    assert (row.label, row.text) == ("a.txt", "The whole payroll")


def test_a_batch_in_a_form_is_taken_apart_and_a_list_of_recipients_is_not():
    bulk = {f"Destinations.member.{number}.Destination.ToAddresses.member.1": to for number, to in enumerate("ab", 1)}
    assert [sheet.head[0].text for sheet in card(body=bulk).messages] == ["a", "b"]
    assert card(body={"message": {"to": [{"email": "a"}, {"email": "b"}]}}).messages == []


def test_a_mails_own_header_is_routine_only_once():
    headers = ["MIME-Version: 1.0", "Content-Type: text/plain; a=b", *[f"X-Request-Id: {'a' * 32}"] * 2]
    assert [row.text for row in card(body={"headers": headers}).routine] == ["MIME-Version: 1.0"]


def test_two_addresses_never_become_one_phrase():
    assert marked("שלום עולם").count("<bdi") == 1
    assert marked("a@x.אב, גד@y.example").count("<bdi") == marked("אב גד-a@y.example").count("<bdi") == 2


def test_the_headers_of_real_sdks_are_routine_but_for_credentials_and_uploads():
    recorded = map(json.loads, (Path(__file__).parents[1] / "providers/requests.jsonl").read_text().splitlines())
    headers = {(name.lower(), value.partition("; boundary")[0]) for each in recorded for name, value in each["headers"]}
    assert {name for name, value in headers if not is_routine(name, value)} == {
        *("host", "authorization", "api-key", "x-postmark-server-token"),
        *("content-range", "x-upload-content-length", "x-upload-content-type"),
    }


@pytest.mark.parametrize(
    ("subject", "line"),
    [
        ({"body": {"text": "Words", "subject": "Hi\nthere"}}, "ann@corp.example: Hi there"),
        ({"body": {"raw": {"headers": ["Subject: Hi"]}}}, "ann@corp.example: Hi"),
        ({"body": {"text": "x" * 500}}, f"ann@corp.example: {'x' * 200}…"),
        ({"targets": [["visible", "mail", to] for to in "abcde"]}, "a, b and 3 more"),
        ({"targets": [], "url": "https://a.example/?q=1"}, "https://a.example/?q=1"),
        (
            {"targets": [["argument", "url", "https://a.example/"]], "arguments": {"url": "https://a.example/?q=1"}},
            "https://a.example/?q=1",
        ),
        ({"targets": [], "arguments": {"command": "git push"}}, "git push"),
    ],
)
def test_an_action_in_one_line(subject, line):
    assert summary_of(card(**subject).approval.subject) == line
