//! The names that Bedrock and Vertex give to Anthropic's models.

/// The option of a price at a cloud's regional endpoint.
pub const REGIONAL: &str = ":regional";

/// The option of a price in AWS GovCloud.
pub const GOVERNMENT: &str = ":gov";

const BEDROCK_MAKER: &str = "anthropic.";

/// Anthropic's own id for a model, which may be followed by options. Any other name stays as it is.
pub fn makers_id(model: &str) -> String {
    if let Some(at) = model.find("anthropic.claude-") {
        let id = &model[at + BEDROCK_MAKER.len()..];
        return id.replace("-v1:0", "").replace("-v1", "");
    }
    if model.starts_with("claude-") {
        return model.replace("@default", "").replace('@', "-");
    }
    model.to_owned()
}

/// The price option that a Bedrock id stands for. `None` if it is no such id.
pub fn bedrock_region(model: &str) -> Option<&'static str> {
    let (before, _) = model.split_once("anthropic.claude-")?;
    // An inference profile's ARN ends in its id.
    Some(match before.rsplit('/').next()? {
        "" | "global." => "",
        "us-gov." => GOVERNMENT,
        _ => REGIONAL,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clouds_id_gives_the_model_and_its_surcharge() {
        let dated = "claude-haiku-4-5-20251001";
        for (id, model, region) in [
            (
                "us.anthropic.claude-haiku-4-5-20251001-v1:0",
                dated,
                Some(REGIONAL),
            ),
            (
                "global.anthropic.claude-opus-4-6-v1",
                "claude-opus-4-6",
                Some(""),
            ),
            (
                "arn:aws:bedrock:us-gov-west-1:1:inference-profile/us-gov.anthropic.claude-sonnet-5",
                "claude-sonnet-5",
                Some(GOVERNMENT),
            ),
            ("claude-haiku-4-5@20251001", dated, None),
            ("my-model-v1", "my-model-v1", None),
        ] {
            assert_eq!((&*makers_id(id), bedrock_region(id)), (model, region));
        }
    }
}
