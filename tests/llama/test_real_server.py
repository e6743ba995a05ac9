"""These prove the wire format and nothing more: the model only copies the examples in template.jinja."""

import json

import pytest

pytestmark = pytest.mark.downloads


def counted(server, name):
    lines = server.http.get("/metrics").text.splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"llamacpp:{name} "))


def test_a_streamed_tool_call_is_run_answered_and_merged(project, llama):
    server = llama(context=2048)
    project.env["RAMET_OBSERVERS"] = "off"
    flags = ["--model", "smollm2", "--base-url", f"{server.url}/v1"]
    done = project.batch({"greet": {"prompt": "Write hello to greeting.txt"}}, *flags, max_steps=4)
    assert done.code == 0, done
    assert done.states == {"greet": "merged"}, done

    records = project.ramet("logs", "greet", "--json").lines
    assert not [record for record in records if record["type"] == "model_failed"]
    first, second = (record for record in records if record["type"] == "model_replied")
    (call,) = first["calls"]
    assert call["name"] == "write_file"
    assert json.loads(call["arguments"]) == {"path": "greeting.txt", "content": "hello"}
    assert project.files(done.json["commit"]) == {"greeting.txt"}
    assert project.show(done.json["commit"], "greeting.txt") == "hello"

    # The server's last prompt shows that it understood both the call and its result in the history.
    (result,) = (record for record in records if record["type"] == "tool_finished")
    (slot,) = server.http.get("/slots").json()
    assert result["call"] == call["id"]
    assert '"greeting.txt"' in slot["prompt"]
    assert f"Result: {result['output']}" in slot["prompt"]
    assert done.tasks["greet"]["result"] == second["text"] == "Done."

    # The server counts only the prompt tokens that it had to evaluate.
    cached = second["usage"]["cache_read_tokens"]
    assert cached > 0
    assert done.json["usage"]["input_tokens"] == counted(server, "prompt_tokens_total") + cached
    assert done.json["usage"]["output_tokens"] == counted(server, "tokens_predicted_total")

    server.close()
    replayed = project.ramet("replay")
    assert replayed.code == 0, replayed


def test_how_the_server_refuses_a_prompt_that_overflows_its_context(llama):
    request = {"model": "smollm2", "stream": True, "messages": [{"role": "user", "content": "word " * 400}]}
    response = llama(context=256).http.post("/v1/chat/completions", json=request)
    assert response.status_code == 400
    assert response.json() == {
        "error": {
            "code": 400,
            "message": "request (410 tokens) exceeds the available context size (256 tokens), try increasing it",
            "type": "exceed_context_size_error",
            "n_prompt_tokens": 410,
            "n_ctx": 256,
        }
    }
