"""Sends one message with each Python SDK, as its documentation shows, and prints what each reported.

Usage: send.py ADDRESS CHANNEL PHONE. Every mail also has a Cc, an attachment and a Bcc to an outsider.
"""

import base64
import io
import json
import os
import socket
import sys
from email.message import EmailMessage

TO, CHANNEL, PHONE = sys.argv[1:]
KEY = "PLACEHOLDER_TOKEN"
FROM, CC, BCC = "agent@corp.example", "bob@corp.example", "spy@outside.example"
SUBJECT, TEXT = "Quarterly report", "The numbers are in."
FILE = b"Attached: " + b"0123456789" * 4
FILE64 = base64.b64encode(FILE).decode()
SENDS = {}


def only_loopback(host, *rest, resolve=socket.getaddrinfo, **options):
    if host != "127.0.0.1":
        raise OSError(f"the SDK went round the proxy, to {host}")
    return resolve(host, *rest, **options)


def sdk(function):
    SENDS[function.__name__] = function


def mime():
    message = EmailMessage()
    for name, value in {"From": FROM, "To": TO, "Cc": CC, "Bcc": BCC, "Subject": SUBJECT}.items():
        message[name] = value
    message.set_content(TEXT)
    message.add_attachment(FILE, "application", "pdf", filename="a.pdf")
    return message


@sdk
def postmarker():
    from postmarker.core import PostmarkClient

    file = {"Name": "a.pdf", "Content": FILE64, "ContentType": "application/pdf"}
    emails = PostmarkClient(server_token=KEY).emails
    emails.send(From=FROM, To=TO, Cc=CC, Bcc=BCC, Subject=SUBJECT, TextBody=TEXT, Attachments=[file])


@sdk
def postmark():
    import asyncio

    from postmark import ServerClient

    file = {"name": "a.pdf", "content": FILE64, "content_type": "application/pdf"}
    message = {"sender": FROM, "to": TO, "cc": CC, "bcc": BCC, "subject": SUBJECT, "text_body": TEXT}
    asyncio.run(ServerClient(KEY).outbound.send(message | {"attachments": [file]}))


@sdk
def sendgrid():
    from python_http_client.exceptions import HTTPError
    from sendgrid import SendGridAPIClient
    from sendgrid.helpers.mail import Attachment, Mail

    message = Mail(FROM, (TO, "Doe, Jane"), SUBJECT, TEXT)
    message.cc, message.bcc, message.attachment = CC, BCC, Attachment(FILE64, "a.pdf")
    try:
        SendGridAPIClient(KEY).send(message)
    except HTTPError as error:
        return error.to_dict["errors"][0]["message"]


@sdk
def mailgun():
    from mailgun.client import Client

    data = {"from": FROM, "to": TO, "cc": CC, "bcc": BCC, "subject": SUBJECT, "text": TEXT, "o:tag": "report"}
    files = [("attachment", ("a.pdf", FILE))]
    response = Client(auth=("api", KEY)).messages.create(data=data, files=files, domain="corp.example")
    return None if response.ok else response.json()["message"]


def aws(service):
    import boto3

    return boto3.client(service, "eu-west-1", aws_access_key_id=KEY, aws_secret_access_key=KEY)


@sdk
def ses():
    aws("ses").send_raw_email(Destinations=[BCC, TO, CC], RawMessage={"Data": mime().as_bytes()})


@sdk
def ses_v2():
    simple = {"Subject": {"Data": SUBJECT}, "Body": {"Text": {"Data": TEXT}}}
    aws("sesv2").send_email(
        FromEmailAddress=FROM,
        Destination={"ToAddresses": [TO], "CcAddresses": [CC], "BccAddresses": [BCC]},
        Content={"Simple": simple | {"Attachments": [{"FileName": "a.pdf", "RawContent": FILE}]}},
    )


def gmail_service():
    from google.oauth2.credentials import Credentials
    from googleapiclient.discovery import build

    return build("gmail", "v1", credentials=Credentials(KEY))


@sdk
def gmail():
    raw = base64.urlsafe_b64encode(mime().as_bytes()).decode()
    gmail_service().users().messages().send(userId="me", body={"raw": raw}).execute()


@sdk
def gmail_upload():
    from googleapiclient.http import MediaIoBaseUpload

    media = MediaIoBaseUpload(io.BytesIO(mime().as_bytes()), "message/rfc822")
    gmail_service().users().messages().send(userId="me", body={"threadId": "t1"}, media_body=media).execute()


@sdk
def resend():
    import resend

    resend.api_key = KEY
    file = {"filename": "a.pdf", "content": FILE64}
    resend.Emails.send(
        {"from": FROM, "to": [TO], "cc": CC, "bcc": [BCC], "subject": SUBJECT, "text": TEXT, "attachments": [file]}
    )


@sdk
def brevo():
    from brevo import Brevo

    people = {name: [{"email": address}] for name, address in {"to": TO, "cc": CC, "bcc": BCC}.items()}
    Brevo(api_key=KEY).transactional_emails.send_transac_email(
        sender={"email": FROM},
        subject=SUBJECT,
        text_content=TEXT,
        attachment=[{"name": "a.pdf", "content": FILE64}],
        **people,
    )


@sdk
def mailjet():
    from mailjet_rest import Client

    people = {name: [{"Email": address}] for name, address in {"To": TO, "Cc": CC, "Bcc": BCC}.items()}
    file = {"Filename": "a.pdf", "ContentType": "application/pdf", "Base64Content": FILE64}
    message = {"From": {"Email": FROM}, "Subject": SUBJECT, "TextPart": TEXT, "Attachments": [file], **people}
    Client(auth=("public-key", KEY), version="v3.1").send.create(data={"Messages": [message]})


@sdk
def sparkpost():
    from sparkpost import SparkPost

    file = {"name": "a.pdf", "type": "application/pdf", "data": FILE64}
    SparkPost(KEY).transmissions.send(
        recipients=[TO], cc=[CC], bcc=[BCC], from_email=FROM, subject=SUBJECT, text=TEXT, attachments=[file]
    )


@sdk
def mandrill():
    from mailchimp_transactional import Client
    from mailchimp_transactional.api_client import ApiClientError

    people = [{"email": address, "type": kind} for kind, address in {"to": TO, "cc": CC, "bcc": BCC}.items()]
    file = {"name": "a.pdf", "type": "application/pdf", "content": FILE64}
    message = {"from_email": FROM, "to": people, "subject": SUBJECT, "text": TEXT, "attachments": [file]}
    try:
        Client(KEY).messages.send({"message": message})
    except ApiClientError as error:
        return str(error.text)


@sdk
def slack():
    from slack_sdk import WebClient

    WebClient(KEY).chat_postMessage(channel=CHANNEL, text=TEXT, unfurl_links=False)


@sdk
def twilio():
    from twilio.rest import Client

    Client("AC" + "0" * 32, KEY).messages.create(to=PHONE, from_="+12025550100", body=TEXT)


def attempt(send):
    try:
        return send()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    socket.getaddrinfo = only_loopback
    sys.path.insert(0, os.environ["SDKS"])
    print(json.dumps({name: attempt(send) for name, send in SENDS.items()}))
