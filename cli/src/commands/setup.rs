//! The set-up commands: `login`, `doctor`, `list` and `completions`.

use std::io::{self, BufRead, IsTerminal, Read};

use clap::{Args, ValueEnum};
use skilltrial_client::{Client, Error, KeyName, internal::SUBSCRIPTION_VARIABLE};
use skilltrial_domain::{Problem, text::one_line};
use skilltrial_report::{Catalogue, Check, Checkup};

use crate::{
    display::Display,
    exit::Exit,
    flags::run::{AgentArgs, ModelArgs, SandboxArgs, SourceArgs, TaskArgs, options},
    printer::{Output, Printer},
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
    pub fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let key_name = KeyName::new(&self.variable)?;
        let name = key_name.as_str();
        if !self.stray.is_empty() {
            let remedy = format!("run `skilltrial login {name}`, and paste the key when asked");
            return Err(Problem::new("a key on the command line stays in history", remedy).into());
        }
        let receipt = if self.remove {
            match client.remove_key(&key_name)? {
                Some(path) => format!("removed {name} from {}", path.display()),
                None => format!("no {name} was saved"),
            }
        } else {
            let path = client.save_key(&key_name, &ask_for(name, display)?)?;
            format!("saved {name} in {}", path.display())
        };
        display.say(&one_line(&receipt));
        Ok(Exit::Done)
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
    /// Also send the provider one small request through a gateway. The provider charges for this
    /// request
    #[arg(long)]
    probe: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

impl Doctor {
    pub async fn carry_out(
        self,
        client: &Client,
        display: &Display,
        project_flags: Option<Result<String, Problem>>,
    ) -> Result<Exit, Error> {
        let options = options(&[&self.agent, &self.model, &self.sandbox]);
        let mut checkup = client.doctor(&options, project_flags).await;
        if self.probe {
            let probe = Check::of("probe", client.probe_provider(&options).await);
            checkup.checks.push(probe);
            checkup = Checkup::new(checkup.checks);
        }
        Printer::new(self.output, display).print(&checkup, || checkup.terminal());
        Ok(Exit::of_gate(checkup.ready))
    }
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
    output: Output,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    sources: SourceArgs,
}

impl List {
    pub fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let options = options(&[&self.tasks, &self.sources]);
        let mut catalogue = Catalogue::default();
        if self.wants(Topic::Skills) {
            catalogue.skills = Some(client.list_skills(&options)?);
        }
        if self.wants(Topic::Tasks) {
            catalogue.tasks = Some(client.list_tasks(&options)?);
        }
        if self.wants(Topic::Agents) {
            catalogue.agents = Some(client.list_agents());
        }
        if self.wants(Topic::Providers) {
            catalogue.providers = Some(client.list_providers()?);
        }
        Printer::new(self.output, display).print(&catalogue, || catalogue.terminal());
        Ok(Exit::Done)
    }

    fn wants(&self, topic: Topic) -> bool {
        self.topic.is_none_or(|asked| asked == topic)
    }
}

#[derive(Args)]
pub struct Completions {
    /// The shell
    #[arg(value_enum, ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn carry_out(self, mut grammar: clap::Command) -> Result<Exit, Error> {
        // `generate` would panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut grammar, "skilltrial", &mut script);
        crate::printer::write_output(&script);
        Ok(Exit::Done)
    }
}
