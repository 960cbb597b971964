"""What the name of a field says about its part in a mail. Names only decide where a field stands."""

from sluicegate.display import FieldPath

_HEAD = {
    "From": "from sender source fromemailaddress fromemail fromname",
    "To": "to toaddresses torecipients recipients channel",
    "Cc": "cc ccaddresses ccrecipients",
    "Bcc": "bcc bccaddresses bccrecipients",
    "Reply to": "replyto replytoaddresses replytolist",
    "Subject": "subject",
}
HEAD_ORDER = list(_HEAD)
LABELS = {word: label for label, words in _HEAD.items() for word in words.split()}
TEXTS = {"text", "html", "body", "content", "message", "textbody", "htmlbody", "markdowntext"}
TEXTS |= {"textpart", "htmlpart", "textcontent", "htmlcontent"}
FILES = {"attachment", "attachments", "inline", "inlinedattachments", "inlineattachments", "inlineimages"}
ASIDES = {"metadata", "templatemodel", "substitutions", "dynamictemplatedata", "customargs", "params"}
_WRAPPERS = {"email", "address", "emailaddress", "name", "data", "value", "member"}


def folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


def steps_of(path: FieldPath) -> list[str]:
    """A form spells a whole path in one name, as in Destination.ToAddresses.member.1."""
    return [word for step in path for word in str(step).split(".")]


def words_of(path: FieldPath) -> list[str]:
    return [folded(step) for step in steps_of(path) if not step.isdigit()]


def telling_word(words: list[str]) -> str:
    return next((word for word in reversed(words) if word not in _WRAPPERS), "body")
