//! Works out the account from Claude Code's own variables, in the environment or in its settings.

use std::collections::BTreeMap;

use skilltrial_domain::{DEFAULT_PIN, Problem, text::listed};
use skilltrial_worker::{Cloud, Login, ProviderAccount, aws_profile_region};

use super::{OwnAccount, claude_settings::ClaudeSettings, trimmed_url};
use crate::request::{
    credentials::{first_of, variable},
    environment::environment,
    known_providers::ANTHROPIC_URL,
    secret_names::{
        ANTHROPIC_KEY, ANTHROPIC_TOKEN, BEDROCK_KEY, FOUNDRY_KEY, SUBSCRIPTION_VARIABLE,
    },
};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";

const BEDROCK: &str = "CLAUDE_CODE_USE_BEDROCK";
const VERTEX: &str = "CLAUDE_CODE_USE_VERTEX";
const FOUNDRY: &str = "CLAUDE_CODE_USE_FOUNDRY";

const FAMILIES: [&str; 4] = ["fable", "opus", "sonnet", "haiku"];

/// Where Claude Code would find its variables. The default has no settings.
#[derive(Default)]
struct Variables(ClaudeSettings);

/// An address, a login, and whose they are.
struct Service {
    url: Option<String>,
    login: Login,
    cloud: Option<Cloud>,
    payer: String,
}

pub(super) fn account() -> Result<Option<OwnAccount>, Problem> {
    let shell = Variables::default();
    let has_key = variable(ANTHROPIC_KEY)
        .or(variable(SUBSCRIPTION_VARIABLE))
        .is_some();
    let settings = match ClaudeSettings::read() {
        Err(_) if has_key && !shell.names_cloud() => ClaudeSettings::default(),
        settings => settings?,
    };
    let all = Variables(settings);
    // What the user has given skilltrial itself wins over the settings' own login.
    let has_own_login = has_key && (all.has_login() || environment(ANTHROPIC_KEY).is_none());
    let is_moved = environment(BASE_URL).is_some_and(|url| {
        all.names_cloud() || all.get(BASE_URL).is_some_and(|theirs| theirs != url)
    });
    if all.names_cloud() && (shell.names_cloud() || !(has_own_login || is_moved)) {
        return all.account_at(all.cloud()?).map(Some);
    }
    if !has_own_login
        && !is_moved
        && let Some(gateway) = all.gateway_in_settings()
    {
        return all.account_at(gateway).map(Some);
    }
    let Some(token) = variable(ANTHROPIC_TOKEN) else {
        return Ok(None);
    };
    if first_of(&[ANTHROPIC_TOKEN, ANTHROPIC_KEY]) != Some(ANTHROPIC_TOKEN) {
        return Ok(None);
    }
    let service = Service {
        url: None,
        login: Login::Bearer(token.into()),
        cloud: None,
        payer: format!("the account of {ANTHROPIC_TOKEN}"),
    };
    // Its models and headers may be in the settings, unless those are of another account.
    let is_other = is_moved || all.has_login() || all.0.env.contains_key(BASE_URL);
    let variables = if is_other { shell } else { all };
    variables.account_at(service).map(Some)
}

/// Whether the settings have a login of their own, which a key may be keeping from use.
pub(super) fn has_login_in_settings() -> bool {
    ClaudeSettings::read().is_ok_and(|settings| Variables(settings).has_login())
}

/// A login at Anthropic's protocol, with the headers that the environment adds to every request.
pub(crate) fn with_own_headers(login: Login) -> Result<ProviderAccount, Problem> {
    Variables::default().access(login)
}

impl Variables {
    /// Its settings win over the shell.
    fn get(&self, name: &str) -> Option<String> {
        self.0.env.get(name).cloned().or_else(|| environment(name))
    }

    /// As [`Self::get`], for a key that `skilltrial login` may have saved.
    fn secret(&self, name: &str) -> Option<String> {
        self.get(name).or_else(|| variable(name))
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
    }

    fn names_cloud(&self) -> bool {
        [BEDROCK, VERTEX, FOUNDRY]
            .iter()
            .any(|name| self.is_on(name))
    }

    /// Whether the settings themselves say how to sign in.
    fn has_login(&self) -> bool {
        let env = &self.0.env;
        self.names_cloud()
            || self.0.key_helper.is_some()
            || env.contains_key(ANTHROPIC_TOKEN)
            || env.contains_key(ANTHROPIC_KEY)
    }

    fn account_at(&self, service: Service) -> Result<OwnAccount, Problem> {
        let mut access = self.access(service.login)?;
        access.lacks_betas |= service.cloud.is_some();
        access.cloud = service.cloud;
        access.model_ids.clone_from(&self.0.model_overrides);
        let mut payer = service.payer;
        if !self.0.paths.is_empty() {
            let paths = self.0.paths.iter().map(|path| path.display().to_string());
            payer += &format!(", with the settings in {}", listed(paths, 2));
        }
        Ok(OwnAccount {
            url: service.url.as_deref().map(trimmed_url),
            pins: self.pins(),
            payer,
            access,
        })
    }

    fn access(&self, login: Login) -> Result<ProviderAccount, Problem> {
        let mut access = ProviderAccount::from(login);
        access.lacks_betas = self.is_on("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS");
        let headers = self.get("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default();
        for line in headers.lines().filter(|line| !line.trim().is_empty()) {
            let (name, value) = line.split_once(':').ok_or_else(|| {
                Problem::new(
                    "a line of ANTHROPIC_CUSTOM_HEADERS has no colon",
                    "write each header as `Name: value`, on a line of its own",
                )
            })?;
            access
                .headers
                .push((name.trim().to_owned(), value.trim().into()));
        }
        Ok(access)
    }

    fn pins(&self) -> BTreeMap<String, String> {
        let mut pins = BTreeMap::new();
        if let Some(model) = self.get("ANTHROPIC_SMALL_FAST_MODEL") {
            pins.insert("haiku".to_owned(), model);
        }
        for family in FAMILIES {
            let name = format!("ANTHROPIC_DEFAULT_{}_MODEL", family.to_uppercase());
            if let Some(model) = self.get(&name) {
                pins.insert(family.to_owned(), model);
            }
        }
        if let Some(model) = self.get("ANTHROPIC_MODEL").or(self.0.model.clone()) {
            pins.insert(DEFAULT_PIN.to_owned(), model);
        }
        pins
    }

    fn gateway_in_settings(&self) -> Option<Service> {
        if !self.has_login() && !self.0.env.contains_key(BASE_URL) {
            return None;
        }
        let (login, name) = if let Some(token) = self.get(ANTHROPIC_TOKEN) {
            (Login::Bearer(token.into()), ANTHROPIC_TOKEN)
        } else if let Some(key) = self.get(ANTHROPIC_KEY) {
            (Login::Key(key.into()), ANTHROPIC_KEY)
        } else if let Some(helper) = &self.0.key_helper {
            (
                Login::Helper(helper.clone()),
                "the key that apiKeyHelper prints",
            )
        } else {
            (
                Login::Bearer(variable(ANTHROPIC_TOKEN)?.into()),
                ANTHROPIC_TOKEN,
            )
        };
        Some(Service {
            url: Some(self.get(BASE_URL).unwrap_or(ANTHROPIC_URL.to_owned())),
            login,
            cloud: None,
            payer: format!("the account of {name}"),
        })
    }

    fn cloud(&self) -> Result<Service, Problem> {
        if self.is_on(BEDROCK) {
            self.bedrock()
        } else if self.is_on(VERTEX) {
            self.vertex()
        } else {
            self.foundry()
        }
    }

    fn bedrock(&self) -> Result<Service, Problem> {
        let region = self.get("AWS_REGION").or(self.get("AWS_DEFAULT_REGION"));
        let region = region.or_else(aws_profile_region);
        let region = name_in_url("AWS_REGION", region.unwrap_or("us-east-1".to_owned()))?;
        let geography = match self.get("ANTHROPIC_BEDROCK_REGION_PREFIX") {
            Some(prefix) => name_in_url("ANTHROPIC_BEDROCK_REGION_PREFIX", prefix)?,
            None => geography_of(&region).to_owned(),
        };
        let (login, whose) = if let Some(key) = self.secret(BEDROCK_KEY) {
            (Login::Bearer(key.into()), BEDROCK_KEY.to_owned())
        } else if self.is_on("CLAUDE_CODE_SKIP_BEDROCK_AUTH") {
            self.login_at_gateway()
        } else {
            (Login::Aws(region.clone()), self.aws_identity())
        };
        let url = self.get("ANTHROPIC_BEDROCK_BASE_URL");
        let url = url.or(self.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME"));
        Ok(Service {
            url: url.or(Some(format!(
                "https://bedrock-runtime.{region}.amazonaws.com"
            ))),
            login,
            cloud: Some(Cloud::Bedrock { geography }),
            payer: format!("Amazon Bedrock in {region}, through {whose}"),
        })
    }

    fn aws_identity(&self) -> String {
        match (self.get("AWS_PROFILE"), self.get("AWS_ACCESS_KEY_ID")) {
            (Some(profile), _) => format!("the AWS profile {profile}"),
            (None, Some(_)) => "AWS_ACCESS_KEY_ID".to_owned(),
            (None, None) => "your default AWS credentials".to_owned(),
        }
    }

    fn vertex(&self) -> Result<Service, Problem> {
        const PROJECT: &str = "ANTHROPIC_VERTEX_PROJECT_ID";
        let project = [PROJECT, "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT"]
            .iter()
            .find_map(|name| self.get(name))
            .ok_or_else(|| missing(VERTEX, PROJECT))?;
        let project = name_in_url(PROJECT, project)?;
        let region = self.get("CLOUD_ML_REGION").unwrap_or("us-east5".to_owned());
        let region = name_in_url("CLOUD_ML_REGION", region)?;
        let host = match &*region {
            "global" => "aiplatform".to_owned(),
            "us" | "eu" => format!("aiplatform.{region}.rep"),
            _ => format!("{region}-aiplatform"),
        };
        let (login, whose) = if self.is_on("CLAUDE_CODE_SKIP_VERTEX_AUTH") {
            self.login_at_gateway()
        } else {
            (
                Login::Google,
                "your application default credentials".to_owned(),
            )
        };
        let url = self.get("ANTHROPIC_VERTEX_BASE_URL");
        Ok(Service {
            url: url.or(Some(format!("https://{host}.googleapis.com/v1"))),
            login,
            payer: format!("the Google Cloud project {project} in {region}, through {whose}"),
            cloud: Some(Cloud::Vertex { project, region }),
        })
    }

    fn foundry(&self) -> Result<Service, Problem> {
        const RESOURCE: &str = "ANTHROPIC_FOUNDRY_RESOURCE";
        let url = match (self.get("ANTHROPIC_FOUNDRY_BASE_URL"), self.get(RESOURCE)) {
            (Some(url), _) => url,
            (None, Some(resource)) => {
                let resource = name_in_url(RESOURCE, resource)?;
                format!("https://{resource}.services.ai.azure.com/anthropic")
            }
            (None, None) => return Err(missing(FOUNDRY, RESOURCE)),
        };
        let (login, whose) = if let Some(key) = self.secret(FOUNDRY_KEY) {
            (Login::Key(key.into()), FOUNDRY_KEY.to_owned())
        } else if self.is_on("CLAUDE_CODE_SKIP_FOUNDRY_AUTH") {
            self.login_at_gateway()
        } else {
            (Login::Azure, "your Microsoft Entra ID login".to_owned())
        };
        Ok(Service {
            url: Some(url),
            login,
            cloud: Some(Cloud::Foundry),
            payer: format!("Microsoft Foundry, through {whose}"),
        })
    }

    /// For a company's gateway that signs in to the cloud by itself.
    fn login_at_gateway(&self) -> (Login, String) {
        let login = match (self.secret(ANTHROPIC_TOKEN), &self.0.key_helper) {
            (Some(token), _) => Login::Bearer(token.into()),
            (None, Some(helper)) => Login::Helper(helper.clone()),
            (None, None) => Login::Key("".into()),
        };
        (login, "your company's gateway".to_owned())
    }
}

/// The inference profiles that keep a request near that region.
fn geography_of(region: &str) -> &'static str {
    match region.split('-').next() {
        _ if region.starts_with("us-gov-") => "us-gov",
        Some("us") => "us",
        Some("eu") => "eu",
        Some("ap") => "apac",
        _ => "global",
    }
}

/// The value of `variable`, which must not change the host or the path that it is put into.
fn name_in_url(variable: &str, value: String) -> Result<String, Problem> {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Ok(value);
    }
    Err(Problem::new(
        format!("{variable} has a character that is not a letter, a digit or a dash"),
        "give only the name, with no address or quotes around it",
    ))
}

fn missing(switch: &str, variable: &str) -> Problem {
    Problem::new(
        format!("{switch} is on, and {variable} is not set"),
        format!("set {variable} as you do for Claude Code, or unset {switch}"),
    )
}
