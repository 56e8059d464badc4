//! The users and processes of an image that is used as it is.

use std::collections::BTreeSet;

use skilltrial_guest::protocol::{Event, Request};

use super::{Guest, GuestError};

/// The ids of the processes in a sandbox.
pub(crate) type Alive = BTreeSet<String>;

impl Guest {
    /// Gives later commands and files to `user[:group]`. Returns their home and the image's `PATH`.
    pub(crate) async fn sign_in(&self, user: &str) -> Result<(String, String), GuestError> {
        match self
            .request(&Request::SignIn {
                user: user.to_owned(),
            })
            .await?
            .answer()
            .await?
        {
            Event::SignedIn { home, path } => Ok((home, path)),
            _ => Err(GuestError::Lost),
        }
    }

    /// Lets the running commands go on, out of [`Self::end_commands`]'s reach.
    pub(crate) async fn release(&self) -> Result<Alive, GuestError> {
        self.survivors_of(&Request::Release {}).await
    }

    /// Kills the running commands, and spares the daemons that they started.
    pub(crate) async fn end_commands(&self, with_descendants: bool) -> Result<Alive, GuestError> {
        self.survivors_of(&Request::EndCommands { with_descendants })
            .await
    }

    async fn survivors_of(&self, request: &Request) -> Result<Alive, GuestError> {
        match self.request(request).await?.answer().await? {
            Event::Alive { processes } => Ok(processes.into_iter().collect()),
            _ => Err(GuestError::Lost),
        }
    }
}
