//! The flags of the set-up commands, and the reading of a key.

use std::io::{self, BufRead, IsTerminal, Read};

use clap::{Args, ValueEnum};
use skilltrial_client::{Client, Error, KeyName, internal::SUBSCRIPTION_VARIABLE};
use skilltrial_domain::{Problem, text::one_line};
use skilltrial_report::Catalogue;

use crate::{
    args::Output,
    display::Display,
    run_args::{AgentArgs, ModelArgs, SandboxArgs, SourceArgs, TaskArgs, options},
};

const LONGEST_KEY: u64 = 16 << 10;

#[derive(Args)]
#[command(after_help = "The key is asked for with hidden input, or read from a pipe.")]
pub struct Login {
    /// The key's variable, such as ANTHROPIC_API_KEY, or its provider, such as openai
    #[arg(value_name = "VAR", default_value = SUBSCRIPTION_VARIABLE)]
    variable: String,
    /// Remove the saved key
    #[arg(long)]
    remove: bool,
    /// A key that was given by mistake, which the parser's own error would repeat
    #[arg(hide = true)]
    stray: Vec<String>,
}

impl Login {
    pub fn carry_out(&self, client: &Client, display: &Display) -> Result<(), Error> {
        let key_name = KeyName::new(&self.variable)?;
        let name = key_name.as_str();
        if !self.stray.is_empty() {
            let remedy = format!("run `skilltrial login {name}`, and paste the key when asked");
            return Err(Problem::new("a key on the command line stays in history", remedy).into());
        }
        let receipt = match self.remove {
            true => match client.remove_key(&key_name)? {
                Some(path) => format!("removed {name} from {}", path.display()),
                None => format!("no {name} was saved"),
            },
            false => {
                let path = client.save_key(&key_name, &ask_for(name, display)?)?;
                format!("saved {name} in {}", path.display())
            }
        };
        display.say(&one_line(&receipt));
        Ok(())
    }
}

fn ask_for(name: &str, display: &Display) -> Result<String, Error> {
    let read = if io::stdin().is_terminal() {
        if name == SUBSCRIPTION_VARIABLE {
            display.say(
                "Run `claude setup-token` in another terminal, and paste the token that it prints.\n\
                 For an API key instead, run `skilltrial login ANTHROPIC_API_KEY`.",
            );
        }
        rpassword::prompt_password(format!("{name} (hidden): "))
    } else {
        let mut line = String::new();
        io::stdin()
            .lock()
            .take(LONGEST_KEY)
            .read_line(&mut line)
            .map(|_| line)
    };
    let remedy = match name {
        SUBSCRIPTION_VARIABLE => "give the token that `claude setup-token` prints, on one line",
        _ => "paste the key, or pipe it in as one line",
    };
    let cause = match read {
        Ok(line) if line.len() as u64 >= LONGEST_KEY => "it is too long".to_owned(),
        Ok(line) if line.trim().is_empty() => "the line is empty".to_owned(),
        Ok(line) => return Ok(line),
        Err(error) if error.kind() == io::ErrorKind::Interrupted => return Err(Error::Interrupted),
        Err(error) => error.to_string(),
    };
    Err(Problem::new(format!("{name} was not saved: {cause}"), remedy).into())
}

#[derive(Args)]
pub struct Doctor {
    /// Also send the provider one small request through a gateway, which it charges for
    #[arg(long)]
    pub probe: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub agent: AgentArgs,
    #[command(flatten)]
    pub model: ModelArgs,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Topic {
    Skills,
    Tasks,
    Agents,
    Providers,
}

#[derive(Args)]
pub struct List {
    /// What to list [default: everything]
    #[arg(value_enum, ignore_case = true)]
    topic: Option<Topic>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    sources: SourceArgs,
}

impl List {
    pub fn catalogue(&self, client: &Client) -> Result<Catalogue, Problem> {
        let options = options(&[&self.tasks, &self.sources]);
        let wants = |topic| self.topic.is_none_or(|asked| asked == topic);
        let mut all = Catalogue::default();
        all.skills = wants(Topic::Skills)
            .then(|| client.list_skills(&options))
            .transpose()?;
        all.tasks = wants(Topic::Tasks)
            .then(|| client.list_tasks(&options))
            .transpose()?;
        all.agents = wants(Topic::Agents).then(|| client.list_agents());
        all.providers = wants(Topic::Providers)
            .then(|| client.list_providers())
            .transpose()?;
        Ok(all)
    }
}

#[derive(Args)]
pub struct Completions {
    /// The shell
    #[arg(value_enum, ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn script(&self) -> Vec<u8> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut crate::args::grammar(),
            "skilltrial",
            &mut script,
        );
        script
    }
}
