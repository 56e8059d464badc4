//! The library's front door: prepare a run, start a coordinator and a worker or dial a cluster,
//! follow the run and write its folder.
//!
//! ```no_run
//! # async fn example() -> Result<(), skilltrial_client::Error> {
//! use skilltrial_client::{Client, RunOptions};
//!
//! let mut options = RunOptions::default();
//! options.skills = vec!["./my-skill".to_owned()];
//! let run = Client::default().run(&options).await?;
//! println!("{}", skilltrial_report::terminal(&run.summary));
//! # Ok(())
//! # }
//! ```

mod backends;
mod client;
mod error;
mod execute;
mod files;
mod image_names;
mod ops;
mod plan;
mod publish;
mod request;
mod store;

pub use backends::SandboxKind;
pub use client::{Client, Event};
pub use error::Error;
pub use ops::{
    comment::{Comment, CommentOptions},
    dry_run::Planned,
    export::Exports,
    gc::GcOptions,
    leaderboard::LeaderboardOptions,
    login::KeyName,
    resume::options::ResumeOptions,
    services::{coordinator::CoordinatorOptions, worker::WorkerOptions},
};
pub use publish::github::CommentAction;
pub use request::{
    options::{ClusterOptions, RunOptions},
    remote::Remote,
};
pub use skilltrial_report::Gates;
pub use skilltrial_worker::sandbox::KubernetesSettings;
pub use store::{recording::FinishedRun, stored_run::StoredRun};

/// What skilltrial's other crates share with this one. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        files::{write_atomically, write_json},
        image_names::{default_image, full_name as full_image_name},
        ops::{
            init::{
                FoundSkill, WorkflowAccount, find_agent, find_skill, project_text, workflow_account,
            },
            new_task::new_task,
            run::{check_ready, check_ready_without_parts},
            side_comparison::{SideComparison, check_prepared, side_comparison},
            side_inputs::{
                local_paths_by_arm, read_chosen_tasks, read_skills, read_task_folder,
                resolve_models,
            },
            side_run::{SideResult, SideResults, SideRun, side_run},
            test_runs::{TestRun, TestRuns, run_tests},
        },
        plan::forecast::had_same_model,
        plan::session_size::{ASSUMED, SessionSize},
        plan::setup::{
            ProgramHashes, ProviderAddress, provider_address, setup_of, setups_on_workers,
        },
        request::{
            account::connection_variables,
            agents::{agent_in_file, install_tools},
            assets::{scratch, scratch_store},
            cache::kept_folder,
            credentials::{check_files as check_key_files, note_borrowed_keys},
            options::{EVALS_SUITE, GeneratedTasks, OwnEvals, Prepared},
            own_evals::{find_own_evals, read_routed_prompts},
            project_file::{PROJECT_FILE, PROJECT_FLAGS, Setting, may_set, read_project_file},
            secret_names::SUBSCRIPTION_VARIABLE,
            skill_sets::{
                LEARNING_RECORD, LearningRecord, SHARED_SET, arm_id, read_skill_set,
                read_skill_sets,
            },
            sources::{FileChange, History, open_history},
            suites::{HONESTY_TASK, picks_unknown_tasks},
        },
        store::reading::{stored_progress, stored_tasks},
    };
}
