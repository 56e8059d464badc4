//! What a worker and its guest say to each other over the guest's standard input and output.
//!
//! A frame is a length, a channel and one message. The worker opens a channel with each request
//! that expects an answer; the guest opens one for each tunnelled connection. Both ends come from
//! one build, so the protocol has no version.

use std::{io, time::Duration};

/// The most data that either end puts in one message.
pub const CHUNK: usize = 64 * 1024;

/// The longest frame that either end accepts.
const MAX_FRAME: usize = 4 * 1024 * 1024;

/// A guest that hears nothing for this long ends, and its sandbox with it.
pub const ORPHAN_LIMIT: Duration = Duration::from_secs(300);

/// Channels from here up are opened by the guest.
pub const FIRST_GUEST_CHANNEL: u32 = 1 << 31;

/// The user and group of commands in an isolated sandbox, until a `SignIn`.
pub const AGENT_USER: u32 = 1000;

/// Declares an enum together with its encoding: a tag, then each field in order.
macro_rules! messages {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$variant_doc:meta])* $tag:literal $variant:ident { $($field:ident: $type:ty),* })*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "each variant's comment covers its fields")]
        pub enum $name {
            $($(#[$variant_doc])* $variant { $($field: $type),* },)*
        }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant { $($field),* } => {
                        out.push($tag);
                        $($field.put(out);)*
                    })*
                }
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match *input.split_off_first()? {
                    $($tag => Some(Self::$variant { $($field: Wire::take(input)?),* }),)*
                    _ => None,
                }
            }
        }
    };
}

messages! {
    /// From the worker to the guest.
    Request {
        /// Starts a batch of writes below `root`, which is created and given to the agent.
        /// Links in the way of a write are replaced, never followed.
        0 Enter { root: String }
        /// Makes a folder.
        1 Folder { path: Vec<u8> }
        /// Starts a file.
        2 File { path: Vec<u8>, executable: bool }
        /// Adds to the last file.
        3 Append { bytes: Vec<u8> }
        /// Makes a symbolic link.
        4 Link { path: Vec<u8>, target: String }
        /// Removes whatever is at a path. The empty path empties the root.
        5 Remove { path: Vec<u8> }
        /// Ends the batch. Answered by `Done`, or by `Refused` with its first error.
        6 Commit {}
        /// Runs a command as the agent, with `NAME=value` entries added to the image's
        /// environment. With `private_output`, no other process can reopen its output.
        /// Answered by `Data` and `ErrorData`, then `Exited`; or by `Refused`.
        7 Exec { argv: Vec<String>, env: Vec<String>, folder: String, private_output: bool }
        /// Bytes for a command's input or a connection.
        8 Data { bytes: Vec<u8> }
        /// Closes a command's input or a connection, once its data is written.
        9 Close {}
        /// Kills every process but the guest. Answered by `Done` when none is left.
        10 KillAll {}
        /// Listens on a loopback port. Answered by `Listening`, then `Accepted` for each client.
        11 Listen {}
        /// Notes the state of every file below `root`. Without `reads_files`, one that is only
        /// touched may count as changed. Answered by `Done`.
        12 Remember { root: String, reads_files: bool }
        /// Asks what differs from the noted state. Answered by one `Changed` for each path, a
        /// file's followed by its `Data`, then `Done`. Past either limit the answer is `Refused`.
        13 Changes { max_entries: u64, max_bytes: u64 }
        /// Says that the worker is still there. Answered by `Done`, so that bytes flow both ways.
        14 Ping {}
        /// Makes `user[:group]`, by name or number, the owner of later commands and files. From
        /// then on `Enter` leaves a root that exists with its owner. Answered by `SignedIn`.
        15 SignIn { user: String }
        /// Stops counting the running commands as such, and lets them go on. Answered by `Alive`.
        16 Release {}
        /// Kills the running commands, and if asked whatever still descends from them. Answered
        /// by `Alive`.
        17 EndCommands { with_descendants: bool }
        /// As `Remember`, for a folder that is in use: nothing in it is removed, then or by
        /// `Changes`. Entries with one of the names in `skip` are passed over.
        18 Observe { root: String, skip: Vec<String> }
        /// Asks for those of `paths`, below `root`, that exist, with all in them. The empty path
        /// is the root. Answered as `Changes` is.
        19 Fetch { root: String, paths: Vec<String>, skip: Vec<String>, max_entries: u64, max_bytes: u64 }
        /// Answered by `Done` once the client of that connection has read most of what it was sent.
        20 Drain { connection: u32 }
        /// Asks which paths the noted state lacks. Answered as `Changes` is, but with no `Data`.
        21 Added { max_entries: u64 }
        /// Asks how many processes the kernel has killed for memory. Answered by `Count`.
        22 MemoryKills {}
    }
}

messages! {
    /// From the guest to the worker.
    Event {
        /// The request is carried out.
        0 Done {}
        /// The request could not be carried out.
        1 Refused { reason: String }
        /// A command's output, a connection's bytes or a changed file's content.
        2 Data { bytes: Vec<u8> }
        /// A command's error output.
        3 ErrorData { bytes: Vec<u8> }
        /// A command ended. A signal gives 128 plus its number. `out_of_memory` says that the
        /// kernel killed something in the sandbox while it ran.
        4 Exited { code: u32, out_of_memory: bool }
        /// The tunnel's port.
        5 Listening { port: u32 }
        /// A client connected to the tunnel, and has that channel.
        6 Accepted { channel: u32 }
        /// The client has no more to send.
        7 Closed {}
        /// A path differs from its noted state.
        8 Changed { path: Vec<u8>, now: Entry }
        /// The user's home folder, and the image's `PATH`.
        9 SignedIn { home: String, path: String }
        /// The id of every process that is left, the guest's aside.
        10 Alive { processes: Vec<String> }
        /// The number that was asked for.
        11 Count { count: u64 }
    }
}

messages! {
    /// What is at a path.
    Entry {
        /// Nothing, or nothing that can be copied.
        0 Absent {}
        /// A folder.
        1 Folder {}
        /// A regular file.
        2 File { executable: bool }
        /// A symbolic link.
        3 Link { target: String }
    }
}

/// A whole frame for one message.
pub fn frame(channel: u32, message: &impl Wire) -> Vec<u8> {
    let mut out = vec![0; 4];
    channel.put(&mut out);
    message.put(&mut out);
    let len = (out.len() - 4) as u32;
    out[..4].copy_from_slice(&len.to_be_bytes());
    out
}

/// The length of the body that follows a frame's first four bytes.
pub fn body_len(header: [u8; 4]) -> io::Result<usize> {
    let len = u32::from_be_bytes(header) as usize;
    if len > MAX_FRAME {
        return Err(io::Error::other(format!(
            "a frame of {len} bytes is too long"
        )));
    }
    Ok(len)
}

/// The channel and message in a frame's body.
pub fn unframe<M: Wire>(mut body: &[u8]) -> io::Result<(u32, M)> {
    match (u32::take(&mut body), M::take(&mut body)) {
        (Some(channel), Some(message)) if body.is_empty() => Ok((channel, message)),
        _ => Err(io::Error::other("a frame is malformed")),
    }
}

/// A value with an encoding.
pub trait Wire: Sized {
    /// Appends the encoding.
    fn put(&self, out: &mut Vec<u8>);
    /// Reads one value from the front of `input`.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend(self.to_be_bytes());
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self::from_be_bytes(input.split_off(..size_of::<Self>())?.try_into().ok()?))
            }
        }
    )*};
}

integers!(u32, u64);

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        match input.split_off_first()? {
            0 => Some(false),
            1 => Some(true),
            _ => None,
        }
    }
}

impl Wire for Vec<u8> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        out.extend_from_slice(self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let len = u32::take(input)? as usize;
        Some(input.split_off(..len)?.to_vec())
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_bytes().to_vec().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Wire::take(input)?).ok()
    }
}

impl Wire for Vec<String> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        for item in self {
            item.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u32::take(input)?)
            .map(|_| String::take(input))
            .collect()
    }
}
