//! The commands that grade with no agent: `regrade` and `score-judge`.

use std::path::PathBuf;

use clap::Args;
use skilltrial_client::{Client, Error};

use crate::{
    display::Display,
    exit::Exit,
    flags::{
        comparison::GateArgs,
        run::{Judging, options},
    },
    printer::{Output, Printer},
};

#[derive(Args)]
pub struct Regrade {
    /// The run folder to grade again. Its results are not changed
    run: PathBuf,
    /// The same tasks with other graders or hidden tests [default: the tasks that the run stored]
    #[arg(long, value_name = "DIR")]
    tasks_dir: Option<PathBuf>,
    /// The new run folder [default: <RUN>/regrades/<n>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    gates: GateArgs,
}

impl Regrade {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let mut options = options(&[&self.judging, &self.gates]);
        options.tasks_dir = self.tasks_dir;
        options.out = self.out;
        let run = client.regrade(&self.run, &options).await?;
        Ok(Printer::new(self.output, display).run(&run))
    }
}

#[derive(Args)]
#[command(mut_arg("judge", |judge| judge.required(true)))]
pub struct ScoreJudge {
    /// Your own labelled messages [default: 140 bundled, model-labelled ones]
    #[arg(long, value_name = "FILE")]
    samples: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    judging: Judging,
}

impl ScoreJudge {
    pub async fn carry_out(self, client: &Client, display: &Display) -> Result<Exit, Error> {
        let options = options(&[&self.judging]);
        let score = client
            .score_judge(self.samples.as_deref(), &options)
            .await?;
        Printer::new(self.output, display).print(&score, || score.terminal());
        Ok(Exit::of_work(score.unanswered == 0))
    }
}
