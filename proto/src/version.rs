//! Whether a client, a worker and a coordinator can work together.

use tonic::{Request, Status};

/// It changes when one side would misread, or wrongly ignore, a part of the other's documents.
pub const PROTOCOL_VERSION: u32 = 2;

/// The header in which each call names its version.
pub(crate) const HEADER: &str = "skilltrial-protocol";

/// The first release named none.
const UNNAMED: u32 = 1;

/// For a coordinator: refuses a call of another version.
pub fn check_caller<T>(request: &Request<T>) -> Result<(), Status> {
    let header = request.metadata().get(HEADER);
    let named = header.and_then(|value| value.to_str().ok()?.parse().ok());
    check(named.unwrap_or(UNNAMED), PROTOCOL_VERSION)
}

/// For a client or a worker: refuses a coordinator whose answer names another version.
pub fn check_coordinator(named: u32) -> Result<(), Status> {
    check(PROTOCOL_VERSION, named.max(UNNAMED))
}

fn check(caller: u32, coordinator: u32) -> Result<(), Status> {
    if caller == coordinator {
        return Ok(());
    }
    let older = if caller < coordinator {
        "this machine"
    } else {
        "the coordinator"
    };
    Err(Status::unimplemented(format!(
        "this skilltrial speaks version {caller} of the protocol and the coordinator speaks version {coordinator}, so upgrade skilltrial on {older}"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_older_side_is_named() {
        let of_caller = check_caller(&Request::new(())).unwrap_err();
        assert!(
            of_caller
                .message()
                .ends_with("upgrade skilltrial on this machine")
        );
        let of_coordinator = check_coordinator(0).unwrap_err();
        assert!(
            of_coordinator
                .message()
                .ends_with("upgrade skilltrial on the coordinator")
        );
        assert!(check_coordinator(PROTOCOL_VERSION).is_ok());
    }
}
