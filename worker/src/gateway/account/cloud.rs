//! Puts a Messages request as each cloud that serves Anthropic's models takes it.

use std::collections::BTreeMap;

use axum::response::Response;
use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Map, Value};
use skilltrial_domain::{GOVERNMENT, REGIONAL, makers_id, without_date};
use skilltrial_llm::anthropic::MESSAGES;

use super::bedrock;

/// The models that Bedrock and Vertex know only by a date.
const SNAPSHOTS: [&str; 4] = [
    "claude-haiku-4-5-20251001",
    "claude-opus-4-1-20250805",
    "claude-opus-4-5-20251101",
    "claude-sonnet-4-5-20250929",
];

/// A cloud that serves Anthropic's models.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cloud {
    /// Amazon Bedrock.
    Bedrock {
        /// The start of its inference profiles' ids, such as `us` or `global`.
        geography: String,
    },
    /// Google's Vertex AI.
    Vertex {
        /// The project that pays.
        project: String,
        /// Its region, or `global`.
        region: String,
    },
    /// Microsoft Foundry.
    Foundry,
}

impl Cloud {
    /// The price option of the models that it is asked for by Anthropic's ids.
    pub(crate) fn surcharge(&self) -> &'static str {
        match self {
            Self::Bedrock { geography } if geography == "us-gov" => GOVERNMENT,
            Self::Bedrock { geography } if geography != "global" => REGIONAL,
            Self::Vertex { region, .. } if region != "global" => REGIONAL,
            _ => "",
        }
    }

    /// The path and the body for a request at `path`. The error says why the cloud can't take it.
    pub(crate) fn request(
        &self,
        path: &str,
        headers: &HeaderMap,
        body: &[u8],
        own_ids: &BTreeMap<String, String>,
    ) -> Result<(String, Bytes), String> {
        let mut body: Map<_, _> =
            serde_json::from_slice(body).map_err(|error| error.to_string())?;
        let asked = body.get("model").and_then(Value::as_str);
        let asked = asked.unwrap_or_default();
        let model = own_ids.get(asked).cloned().unwrap_or(self.id_of(asked));
        // The agent chose it, and it becomes part of an address.
        let is_plain = model
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c));
        if !is_plain || !model.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            return Err("the model's name has a character that no model's has".to_owned());
        }
        body.insert("model".to_owned(), model.clone().into());
        let in_path = model.replace('/', "%2F");
        let path = match self {
            Self::Foundry => path.to_owned(),
            Self::Bedrock { .. } if path == MESSAGES => {
                bedrock::rewrite(&in_path, headers, &mut body)
            }
            Self::Bedrock { .. } => return Err("Bedrock is not asked to count tokens".to_owned()),
            Self::Vertex { project, region } => {
                let method = rewrite_for_vertex(path, &in_path, &mut body);
                format!(
                    "/projects/{project}/locations/{region}/publishers/anthropic/models/{method}"
                )
            }
        };
        Ok((path, Value::from(body).to_string().into()))
    }

    /// The response as Anthropic's own service would give it.
    pub(crate) fn response(&self, response: Response) -> Response {
        match self {
            Self::Bedrock { .. } => bedrock::as_server_sent_events(response),
            _ => response,
        }
    }

    /// Its name for a model. Any name but one of Anthropic's is taken to be its own already.
    fn id_of(&self, model: &str) -> String {
        if !model.starts_with("claude-") || makers_id(model) != model {
            return model.to_owned();
        }
        let undated = without_date(model);
        let known = SNAPSHOTS.into_iter().find(|id| without_date(id) == model);
        let dated = known.unwrap_or(model);
        let date = dated[undated.len()..].strip_prefix('-');
        match (self, date) {
            (Self::Bedrock { geography }, Some(_)) => format!("{geography}.anthropic.{dated}-v1:0"),
            (Self::Bedrock { geography }, None) if model == "claude-opus-4-6" => {
                format!("{geography}.anthropic.{model}-v1")
            }
            (Self::Bedrock { geography }, None) => format!("{geography}.anthropic.{model}"),
            (Self::Vertex { .. }, Some(date)) => format!("{undated}@{date}"),
            // A deployment is named after its model unless its owner chooses otherwise.
            (Self::Foundry, _) if SNAPSHOTS.contains(&model) => undated,
            _ => model.to_owned(),
        }
    }
}

/// Returns the end of the path.
fn rewrite_for_vertex(path: &str, model: &str, body: &mut Map<String, Value>) -> String {
    body.insert("anthropic_version".to_owned(), "vertex-2023-10-16".into());
    if path != MESSAGES {
        return "count-tokens:rawPredict".to_owned();
    }
    body.shift_remove("model");
    if body.get("stream") == Some(&Value::Bool(true)) {
        format!("{model}:streamRawPredict")
    } else {
        format!("{model}:rawPredict")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn path_for(cloud: &Cloud, model: &str) -> Result<String, String> {
        let body = json!({"model": model}).to_string();
        let own_ids = BTreeMap::from([("claude-opus-5".to_owned(), "arn:own".to_owned())]);
        let request = cloud.request(MESSAGES, &HeaderMap::new(), body.as_bytes(), &own_ids);
        request.map(|(path, _)| path)
    }

    #[test]
    fn each_cloud_is_asked_by_its_own_name_for_a_model() {
        let bedrock = Cloud::Bedrock {
            geography: "eu".to_owned(),
        };
        let vertex = Cloud::Vertex {
            project: "p".to_owned(),
            region: "global".to_owned(),
        };
        for (cloud, asked, sent) in [
            (&bedrock, "claude-opus-5", "/arn:own/"),
            (
                &bedrock,
                "claude-sonnet-5-5",
                "/eu.anthropic.claude-sonnet-5-5/",
            ),
            (
                &bedrock,
                "claude-haiku-4-5",
                "/eu.anthropic.claude-haiku-4-5-20251001-v1:0/",
            ),
            (
                &bedrock,
                "us.anthropic.claude-opus-5",
                "/us.anthropic.claude-opus-5/",
            ),
            (
                &bedrock,
                "arn:aws:bedrock:x:1:profile/../a",
                ":profile%2F..%2Fa/",
            ),
            (
                &vertex,
                "claude-haiku-4-5-20251001",
                "/claude-haiku-4-5@20251001:",
            ),
            (
                &vertex,
                "claude-opus-4-5@20251101",
                "/claude-opus-4-5@20251101:",
            ),
            (&vertex, "claude-sonnet-5-5", "/claude-sonnet-5-5:"),
        ] {
            let path = path_for(cloud, asked).unwrap();
            assert!(path.contains(sent), "{path}");
        }
        for model in ["..", "a?b", "a%2F", ""] {
            assert!(path_for(&bedrock, model).is_err(), "{model}");
        }
    }
}
