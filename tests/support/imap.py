"""A throwaway Dovecot on loopback, from Debian's package, which speaks IMAP over TLS."""

import grp
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.instance import free_port, wait_for

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{folder}/tls.pem
ssl_key = <{folder}/tls.pem
default_login_user = {account.pw_name}
default_internal_user = {account.pw_name}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:{folder}/mail
namespace inbox {{
  inbox = yes
  {special}
}}
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = static
  args = uid={account.pw_uid} gid={account.pw_gid} home={folder}/mail
}}
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


@contextmanager
def imap_server(key_and_certificate, user, password, mails):
    """Yields its port. Its one account has `mails` in its inbox."""
    # Dovecot refuses to serve mail as root.
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory(prefix="sluicegate-imap-") as name:
        folder, port = Path(name), free_port()
        (inbox := folder / "mail" / "new").mkdir(parents=True)
        for number, mail in enumerate(mails):
            (inbox / str(number)).write_text(mail)
        (folder / "tls.pem").write_bytes(key_and_certificate)
        (folder / "users").write_text(f"{user}:{{PLAIN}}{password}\n")
        special = "\n".join(
            f"mailbox {box} {{\nauto = create\nspecial_use = \\{box}\n}}" for box in ("Sent", "Drafts", "Archive")
        )
        group = grp.getgrgid(account.pw_gid).gr_name
        config = _CONFIG.format(folder=folder, port=port, account=account, group=group, special=special)
        (folder / "config").write_text(config)
        for path in (folder, *folder.rglob("*")):
            shutil.chown(path, account.pw_uid, account.pw_gid)

        def answers():
            assert process.poll() is None, (folder / "log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with subprocess.Popen(["/usr/sbin/dovecot", "-F", "-c", folder / "config"]) as process:
            try:
                wait_for(answers, what="Dovecot to listen")
                yield port
            finally:
                process.terminate()
