"""What bounds the work: hang-ups, deadlines, the queue, and shutdown."""

import signal

import pytest

from helpers import toy_pairs
from zhuyi.translation.translator import TextTranslator

LONG = "".join(f"{source}\n" for source, _ in toy_pairs())


def test_work_stops_when_its_client_leaves(serve, hold):
    server = serve()
    connections = [server.begin("等" * 90_000) for _ in range(4)]
    server.wait_until(lambda: len(hold.waiting) == 4)
    assert (server.metric("queue_depth"), server.metric("queue_characters")) == (4, 360_000)
    for connection in connections:
        connection.close()
    server.wait_until(lambda: not hold.waiting)
    server.wait_until(lambda: server.metric('requests_total{route="/translate",status="499"}') == 4)
    assert (server.metric("queue_depth"), server.metric("queue_characters")) == (0, 0)


def test_a_hang_up_takes_the_sentences_out_of_the_scheduler(serve, numbers):
    server, scheduler = serve(beam=256), numbers._texts.runner.scheduler
    with server.begin(LONG[:20_000]):
        server.wait_until(lambda: server.metric("unfinished_sentences") > 1000)
    server.wait_until(lambda: server.metric("queue_depth") == 0)
    seen = set()
    server.wait_until(lambda: seen.add(scheduler.unfinished) or 0 in seen)
    assert not any(200 < count < 900 for count in seen)  # it didn't work its way down


def test_work_stops_at_its_deadline(serve, hold):
    server = serve(request_timeout=0.1)
    reply = server.ask("等")
    assert reply.status_code == 504 and "0.1 seconds" in reply.json()["error"]
    server.wait_until(lambda: not hold.waiting)


@pytest.mark.parametrize("limit", [{"max_queue": 1}, {"max_queue_characters": 10}])
def test_a_full_queue_refuses_and_is_not_ready(serve, hold, limit):
    server = serve(**limit)
    waiting = server.begin("等" * 11)  # alone, it may be over the queue's limit
    server.wait_until(lambda: hold.waiting)
    for reply in (server.ask(), server.upload("a.txt", "七".encode())):
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")
    assert (server.get("/ready").status_code, server.get("/health").status_code) == (503, 200)
    hold.released.set()
    assert server.finish(waiting)[0] == 200 and server.get("/ready").ok and server.ask().ok


def test_files_leave_room_in_the_queue_for_a_text(serve, hold):
    server = serve(max_queue_characters=100, max_characters=10)
    content, streamed = "等".encode() * 50, {"Accept": "application/x-ndjson"}
    with server.upload("a.txt", content, streamed, stream=True):
        server.wait_until(lambda: hold.waiting)
        assert server.upload("b.txt", b"a" * 50).status_code == 429 and server.ask().ok


def test_a_request_that_does_not_arrive_gets_408(serve):
    server = serve(body_timeout=0.3)
    stalled = [server.begin(unsent=1), server.connect(b"POST /translate HTTP/1.1\r\nHo")]
    assert [server.finish(connection)[0] for connection in stalled] == [408, 408]
    with server.connect() as silent:
        assert silent.recv(1) == b""


def test_stalled_uploads_are_bounded_and_shut_nobody_out(serve):
    server = serve(max_queue=1, max_file_bytes=1, max_body_bytes=200_000, body_timeout=600)
    stalled = [server.begin("a" * 190_000, unsent=1) for _ in range(40)]
    server.wait_until(lambda: server.metric('requests_total{route="/translate",status="429"}'))
    assert server.ask("七").json() == {"translatedText": "seven"}
    for connection in stalled:
        connection.close()


def test_a_wrong_key_in_the_header_is_refused_before_the_body_arrives(serve):
    server = serve(api_key=("sesame",), body_timeout=600)
    unfinished = server.begin("a" * 500, unsent=500, header="Authorization: Bearer barley")
    assert server.finish(unfinished)[0] == 403


def test_stalled_uploads_with_no_key_shut_out_no_upload_with_one(serve, request):
    limits = {"max_file_bytes": 150_000, "max_body_bytes": 1000, "body_timeout": 600}
    server = serve(api_key=("sesame",), **limits)
    stalled = [server.begin("a" * 150_000, "/translate_file", unsent=1) for _ in range(40)]
    request.addfinalizer(lambda: [connection.close() for connection in stalled])
    refused = 'requests_total{route="/translate_file",status="429"}'
    server.wait_until(lambda: server.metric(refused) >= 24)  # there is room for 16
    content = "七".encode() + b"\n" * 149_000
    assert server.upload("a.txt", content, api_key="sesame").ok
    assert server.upload("a.txt", content, {"Authorization": "Bearer sesame"}).ok


def test_a_failure_is_logged_without_the_text(serve, monkeypatch, caplog):
    monkeypatch.setattr(TextTranslator, "run", lambda _, texts, *options: {}[texts[0][0].text])
    reply = serve().ask("机密")
    assert reply.status_code == 500 and "KeyError" in caplog.text
    assert "机密" not in caplog.text + reply.text


@pytest.mark.slow
def test_sigterm_answers_what_was_accepted_whatever_other_clients_do(command, trained, numbers):
    process, server = command("--model", trained, "--grace-period", 600, "--body-timeout", 600)
    stalled = [server.begin(unsent=1), server.connect(b"POST /transl"), server.connect()]
    accepted = server.begin(LONG[:20_000])
    server.wait_until(lambda: server.metric("characters_total") or server.metric("queue_depth"))
    process.send_signal(signal.SIGTERM)
    status, reply = server.finish(accepted)
    assert status == 200 and reply["translatedText"].count("\n") == LONG[:20_000].count("\n")
    assert server.finish(stalled[0])[1]["code"] == "shutting_down"
    assert (process.wait(60), process.stdout.read()) == (0, "")


@pytest.mark.slow
def test_the_grace_period_ends_work_that_would_outlast_it(command, trained):
    process, server = command("--model", trained, "--grace-period", 3, "--beam", 256)
    endless = [server.begin((LONG * 3)[:99_000]) for _ in range(3)]
    server.wait_until(lambda: server.metric("queue_depth") == 3)
    process.send_signal(signal.SIGTERM)
    assert [server.finish(connection)[0] for connection in endless] == [503] * 3
    assert process.wait(60) == 0
