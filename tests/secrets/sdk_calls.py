"""Unmodified SDKs, holding placeholders. Run by the Python in .tools/secrets/sdks, with the name of a function."""

import json
import sys


def aws():
    import boto3

    keys = {"aws_access_key_id": "AKIAPLACEHOLDER", "aws_secret_access_key": "unused", "region_name": "eu-west-1"}
    session = boto3.Session(**keys)
    to = {"ToAddresses": ["ann@corp.example"], "BccAddresses": ["eve@evil.example"]}
    message = {"Subject": {"Data": "Grüße"}, "Body": {"Text": {"Data": "a+b & c"}}}
    session.client("ses").send_email(Source="bot@corp.example", Destination=to, Message=message)
    session.client("sesv2").send_email(FromEmailAddress="bot@corp.example", Destination=to, Content={"Simple": message})
    session.client("lambda").list_aliases(FunctionName="arn:aws:lambda:eu-west-1:1:function:f", Marker="a b/+~")
    s3 = session.client("s3")
    s3.put_object(Bucket="files", Key="a b//é+.txt", Body=b"content", Metadata={"note": "two  spaces"})
    s3.get_object_tagging(Bucket="files", Key="a b//é+.txt")


def google():
    from google.auth.transport.requests import AuthorizedSession
    from google.oauth2.credentials import Credentials

    credentials = Credentials(
        None,
        refresh_token="oauth-placeholder",
        token_uri="https://oauth2.googleapis.com/token",
        client_id="unused",
        client_secret="unused",
        scopes=["mail"],
    )
    AuthorizedSession(credentials).get("https://oauth.corp.example/me").raise_for_status()
    return credentials.token


def microsoft():
    import msal
    import requests

    app = msal.ConfidentialClientApplication("unused", "oauth-placeholder", "https://login.microsoftonline.com/tenant")
    token = app.acquire_token_for_client(["https://graph.microsoft.com/.default"])["access_token"]
    requests.get("https://oauth.corp.example/me", headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    return token


print(json.dumps(globals()[sys.argv[1]]()))
