use serde_json::json;

use super::*;
use crate::{
    anthropic::MESSAGES,
    openai::{CHAT_COMPLETIONS as CHAT, RESPONSES},
};

const GEMINI: &str = "/v1beta/models/gemini-2.5-pro:streamGenerateContent";

fn request(path: &str, mut body: Value) -> ModelRequest {
    body.as_object_mut()
        .unwrap()
        .entry("model")
        .or_insert("m".into());
    ModelRequest::parse(&Route::of(path).unwrap(), body.to_string().as_bytes()).unwrap()
}

fn user_turn(part: Value) -> Value {
    json!([{"role": "user", "content": [part]}])
}

fn turns(input: Value) -> usize {
    request(RESPONSES, json!({"input": input})).turns_taken()
}

fn asked(path: &str, body: Value) -> Option<String> {
    request(path, body).asking_for_usage()
}

#[test]
fn only_a_models_paths_are_routes() {
    for path in [
        "/v1/files",
        "/v1/responses/compact",
        "/v1beta/models/m:batchGenerateContent",
        "/v1beta/models/../files/m:generateContent",
        "/v1beta/models/%2e%2e:generateContent",
    ] {
        assert_eq!(Route::of(path), None, "{path}");
    }
    let gemini = request(GEMINI, json!({}));
    assert_eq!(
        (gemini.model(), gemini.is_streamed()),
        ("gemini-2.5-pro", true)
    );
}

#[test]
fn every_way_to_the_web_or_to_stored_state_is_seen() {
    let nested = json!({"content": [{"type": "image", "source": {"type": "url"}}]});
    let search = json!([{"type": "namespace", "tools": [{"type": "web_search"}]}]);
    let hosted_shell = json!({"type": "shell", "environment": {"type": "container_auto"}});
    let url = "a URL source";
    let link = "https://example.com/a";
    for (path, body, expected) in [
        (
            MESSAGES,
            json!({"tools": [{"type": "web_search_20250305"}]}),
            "web_search_20250305",
        ),
        (MESSAGES, json!({"mcp_servers": [{}]}), "mcp_servers"),
        (MESSAGES, json!({"messages": user_turn(nested)}), url),
        (RESPONSES, json!({"tools": [{"type": "mcp"}]}), "mcp"),
        (RESPONSES, json!({"tools": [hosted_shell]}), "shell"),
        (
            RESPONSES,
            json!({"input": [{"type": "additional_tools", "tools": search}]}),
            "web_search",
        ),
        (
            RESPONSES,
            json!({"input": user_turn(json!({"file_url": link}))}),
            url,
        ),
        (
            RESPONSES,
            json!({"input": user_turn(json!({"file_id": "f"}))}),
            "a stored file",
        ),
        (
            RESPONSES,
            json!({"input": [{"id": "msg_1"}]}),
            "a stored item",
        ),
        (RESPONSES, json!({"background": true}), "background"),
        (
            RESPONSES,
            json!({"previous_response_id": "r"}),
            "previous_response_id",
        ),
        (
            CHAT,
            json!({"web_search_options": {}}),
            "web_search_options",
        ),
        (
            CHAT,
            json!({"model": "a/b:online"}),
            "a model that searches the web",
        ),
        (
            CHAT,
            json!({"messages": user_turn(json!({"image_url": {"url": link}}))}),
            url,
        ),
        (
            CHAT,
            json!({"messages": user_turn(json!({"file": {"file_data": link}}))}),
            url,
        ),
        (
            GEMINI,
            json!({"tools": [{"googleSearch": {}}]}),
            "googleSearch",
        ),
        (GEMINI, json!({"tools": {"url_context": {}}}), "url_context"),
        (GEMINI, json!({"cached_content": "c"}), "cachedContent"),
        (
            GEMINI,
            json!({"contents": {"parts": {"file_data": {"file_uri": link}}}}),
            url,
        ),
    ] {
        assert_eq!(request(path, body).server_side_feature(), Some(expected));
    }
}

#[test]
fn the_agents_own_tools_and_data_are_not() {
    let call = json!({"type": "tool_use", "input": {"source": {"type": "url"}}});
    let image = json!([{"role": "user", "content": [{"image_url": "data:image/png;base64,AA"}]}]);
    let codex =
        json!([{"type": "namespace", "tools": [{"type": "custom"}]}, {"type": "tool_search"}]);
    let args = json!([{"parts": [{"functionCall": {"args": {"fileData": 1}}}]}]);
    for (path, body) in [
        (
            MESSAGES,
            json!({"tools": [{"type": "bash_20250124"}], "messages": [{"content": [call]}]}),
        ),
        (
            RESPONSES,
            json!({"tools": codex, "input": image, "store": false}),
        ),
        (
            CHAT,
            json!({"tools": [{"type": "function"}], "messages": image, "plugins": []}),
        ),
        (
            GEMINI,
            json!({"tools": [{"functionDeclarations": []}], "contents": args}),
        ),
    ] {
        assert_eq!(request(path, body).server_side_feature(), None);
    }
}

#[test]
fn a_turn_is_one_response_however_many_items_it_made() {
    let call = json!({"type": "function_call"});
    let output = json!({"type": "function_call_output"});
    let user = json!({"role": "user"});
    let said = json!({"role": "assistant"});
    let to_root = json!({"type": "agent_message", "recipient": "/root"});
    let to_subagent = json!({"type": "agent_message", "recipient": "/root/helper"});
    assert_eq!(turns(json!("hello")), 0);
    assert_eq!(
        turns(json!([
            user, said, call, call, output, output, call, output
        ])),
        2
    );
    assert_eq!(turns(json!([user, call, output, to_root])), 1);
    assert_eq!(turns(json!([user, call, output, to_subagent])), 0);
    assert_eq!(
        turns(json!([user, call, output, to_subagent, call, output])),
        1
    );
    let model = json!({"role": "model"});
    let contents = json!({"contents": [user, model, model, user, model, user]});
    assert_eq!(request(GEMINI, contents).turns_taken(), 2);
}

#[test]
fn a_chat_stream_is_made_to_report_its_counts() {
    assert_eq!(
        asked(CHAT, json!({"stream": true, "stream_options": {"x": 1}})).unwrap(),
        r#"{"stream":true,"stream_options":{"x":1,"include_usage":true},"model":"m"}"#
    );
    assert_eq!(asked(CHAT, json!({})), None);
    assert_eq!(asked(RESPONSES, json!({"stream": true})), None);
}
