"""What a person is shown of text and of actions."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluicegate.admin.console.cards import card_of
from sluicegate.admin.console.rendering import marked
from sluicegate.display import leaves, pieces, visible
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
    return [row for sheet in card.sheets for row in (*sheet.head, *sheet.texts, *sheet.files, *sheet.others)]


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
    assert visible(text).isprintable() and marked(text).isprintable()


def test_line_ends_are_only_plain_when_they_are_all_alike():
    assert marked("a\r\nb\r\n", lines=True) == "a\nb\n"
    assert "U+000D" in marked("a\r\nb\n", lines=True)


def test_a_flood_of_invisible_characters_is_still_shown():
    page = marked("<\u200b" * 5000)
    assert (page.count("<mark"), page.count("&lt;\\u200b")) == (1, 5000)


@given(DOCUMENTS.filter(lambda document: document is not None))
def test_a_card_shows_every_field_once(body):
    wanted = [value if isinstance(value, str) else json.dumps(value) for _, value in leaves(body)]
    shown = [row.text for row in rows_of(card(body=body))]
    assert sorted(text.removeprefix("Subject: ") for text in shown) == sorted(
        text.removeprefix("Subject: ") for text in wanted
    )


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
    [sheet] = card(body=body).sheets
    assert [(row.label, row.text) for row in sheet.head] == [("To", "ann"), ("Subject", "Hi")]
    assert [row.text for row in sheet.texts] == ["Text"]


def test_a_batch_has_a_sheet_for_each_mail_and_files_are_owned_up_to():
    file = {"Name": "a.pdf", "Content": {"size": 1, "sha256": "00"}}
    batch = card(body=[{"To": "ann"}, {"To": "bob", "Attachments": [file]}])
    assert [(sheet.head[0].text, len(sheet.files)) for sheet in batch.sheets] == [("ann", 0), ("bob", 3)]
    assert batch.withheld == 1


def test_a_call_and_an_smtp_mail():
    call = card(kind="tool", action="write_file", targets=[], arguments={"path": "a", "text": "b\u200b"})
    assert (call.noun, call.unseen, [row.path for row in call.sheets[0].others]) == ("Tool call", 1, ["path", "text"])
    mail = card(kind="smtp", sender="bot", recipients=["ann"], body={"headers": [], "text": "Hi"})
    assert [(row.path, row.text) for row in mail.envelope] == [("sender", "bot"), ("recipients[0]", "ann")]
