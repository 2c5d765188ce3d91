"""A loopback mock of arXiv's documented e-print, OAI-PMH and requester-pays S3 interfaces."""

import hashlib
import io
import tarfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePath
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

PAGE_SIZE = 2


class ArxivHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.requests.append((time.monotonic(), self.path, self.headers))
        fault = server.faults.pop(len(server.requests), None)
        if isinstance(fault, tuple):
            status, headers = fault
            return self.send_body(status, b"", headers)
        if url.path == "/oai":
            status, body = 200, self.render_oai_response(dict(parse_qsl(url.query))).encode()
        elif url.path.startswith("/arxiv/"):
            status, body = self.handle_s3_request(url.path.removeprefix("/arxiv/"))
        elif url.path.startswith("/e-print/"):
            return self.send_body(301, b"", {"Location": url.path.replace("/e-print/", "/src/")})
        else:
            body = server.eprints.get(url.path.removeprefix("/src/"))
            status, body = (404, b"") if body is None else (200, body)
        if fault == "corrupt":
            middle = len(body) // 2
            body = body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :]
        self.send_body(status, body, is_truncated=fault == "cut")

    def send_body(self, status, body, headers=None, is_truncated=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if is_truncated else body)

    def handle_s3_request(self, key):
        if self.headers["x-amz-request-payer"] != "requester" or not self.headers["Authorization"]:
            return 403, b"<Error><Code>AccessDenied</Code></Error>"
        if key == "src/arXiv_src_manifest.xml":
            files = "".join(
                f"<file><filename>{name}</filename><md5sum>{hashlib.md5(data).hexdigest()}</md5sum>"
                f"<size>{self.server.listed_sizes.get(name, len(data))}</size>"
                f"<yymm>{name.split('_')[2]}</yymm>{format_item_range(data)}</file>"
                for name, data in self.server.tars.items()
            )
            return 200, f"<?xml version='1.0'?><arXivSRC>{files}</arXivSRC>".encode()
        return 206, self.server.tars[key][int(self.headers["Range"][6:-1]) :]

    def render_oai_response(self, query):
        return (
            '<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/">'
            f"<responseDate>2024-06-01T00:00:00Z</responseDate>{self.render_oai_payload(query)}</OAI-PMH>"
        )

    def render_oai_payload(self, query):
        records, tokens = self.server.records, self.server.tokens
        if query["verb"] == "GetRecord":
            matches = [r for r in records if query["identifier"] == f"oai:arXiv.org:{r['id']}"]
            not_found_error = '<error code="idDoesNotExist"/>'
            return (
                f"<GetRecord>{render_record_xml(matches[0])}</GetRecord>"
                if matches
                else not_found_error
            )
        if "resumptionToken" in query:
            if len(query) > 2:
                return '<error code="badArgument">resumptionToken is exclusive</error>'
            if query["resumptionToken"] not in tokens:
                return '<error code="badResumptionToken"/>'
            matches = tokens[query["resumptionToken"]]
        else:
            matches = [
                record
                for record in records
                if query["from"] <= record["update_date"] <= query.get("until", "9")
                and any(c.startswith(query.get("set", "")) for c in record["categories"].split())
            ]
        if not matches:
            return '<error code="noRecordsMatch"/>'
        token = f"skip={len(self.server.requests)}&x" if matches[PAGE_SIZE:] else ""
        tokens[token] = matches[PAGE_SIZE:]
        page = "".join(map(render_record_xml, matches[:PAGE_SIZE]))
        return (
            f"<ListRecords>{page}<resumptionToken>{escape(token)}</resumptionToken></ListRecords>"
        )

    def log_message(self, *arguments):
        pass


def format_item_range(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        items = [PurePath(name).stem for name in archive.getnames()]
    return f"<first_item>{items[0]}</first_item><last_item>{items[-1]}</last_item>"


def build_arxiv_record(arxiv_id, categories="math.CO", update_date="2024-02-10"):
    """Return a metadata record in the format of the Kaggle snapshot."""
    return {
        "id": arxiv_id,
        "title": f"The paper\n  {arxiv_id}",
        "abstract": "  We prove $a < b$.\n",
        "categories": categories,
        "authors_parsed": [["Sample", "Ann", ""]],
        "license": None,
        "update_date": update_date,
    }


def render_record_xml(item):
    fields = "".join(
        f"<{name}>{escape(item[name])}</{name}>"
        for name in ("id", "title", "categories", "abstract")
    )
    authors = "".join(
        f"<author><keyname>{family}</keyname><forenames>{given}</forenames></author>"
        for family, given, _ in item["authors_parsed"]
    )
    return (
        f"<record><header><identifier>oai:arXiv.org:{item['id']}</identifier></header><metadata>"
        f'<arXiv xmlns="http://arxiv.org/OAI/arXiv/">{fields}<authors>{authors}</authors></arXiv>'
        "</metadata></record>"
    )


@contextmanager
def start_arxiv_server(monkeypatch):
    """Start the server and point the settings at it. Open the home afterwards.

    Populate `.records`, `.eprints` and `.tars`. `.faults` maps a 1-based request index to "cut",
    "corrupt" or a status with headers.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), ArxivHandler) as server:
        server.records, server.requests = [], []
        server.eprints, server.tars, server.faults, server.tokens = {}, {}, {}, {}
        server.listed_sizes = {}
        url = f"http://127.0.0.1:{server.server_port}"
        environment = {
            "PROOFLOOM_PAPERS__EPRINT_URL": f"{url}/src",
            "PROOFLOOM_PAPERS__OAI_URL": f"{url}/oai",
            "PROOFLOOM_PAPERS__S3_URL": url,
            "PROOFLOOM_PAPERS__REQUEST_INTERVAL": "0",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
