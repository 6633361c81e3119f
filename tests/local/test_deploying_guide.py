import email
import email.policy
import re
import socketserver
import threading

import pytest

from support.isolation import ROOT


class Smtp(socketserver.StreamRequestHandler):
    """Just enough of a mail server to take messages."""

    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for command in self.rfile:
            if command.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.inbox.append(
                    email.message_from_bytes(text, policy=email.policy.default)
                )
            self.wfile.write(b"250 ok\r\n")


@pytest.fixture
def smtp():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Smtp) as server:
        server.inbox = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_the_alert_example_mails_how_to_add_a_missing_connection(run_dag, smtp, tmp_path):
    guide = (ROOT / "docs/deploying.md").read_text()
    (tmp_path / "orders.py").write_text(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1])
    host, port = smtp.server_address
    mail = f"smtp://{host}:{port}?disable_ssl=true&disable_tls=true"
    run = run_dag(tmp_path / "orders.py", connections={"smtp_default": mail})
    assert (run.state, list(run.tries.values())) == ("failed", [1])
    (message,) = smtp.inbox
    assert message["subject"].startswith("orders failed in ")
    assert "AIRFLOW_CONN_DROP_BUCKET" in message.get_body().get_content()
