//! The private certificate authorities that the user's agents trust.

use skilltrial_domain::Problem;

/// Claude Code's, Codex's and the AWS CLI's. TLS itself reads `SSL_CERT_FILE`.
const VARIABLES: [&str; 3] = [
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "AWS_CA_BUNDLE",
];

/// The PEM files that are trusted besides the system's certificates.
pub fn extra_certificates() -> Result<Vec<Vec<u8>>, Problem> {
    let mut bundles = Vec::new();
    for name in VARIABLES {
        let Some(path) = std::env::var_os(name).filter(|path| !path.is_empty()) else {
            continue;
        };
        let Ok(pem) = std::fs::read(&path) else {
            // Node goes on without such a file too, and most endpoints need none.
            tracing::warn!("{name} names {}, which cannot be read", path.display());
            continue;
        };
        if !reqwest::Certificate::from_pem_bundle(&pem).is_ok_and(|all| !all.is_empty()) {
            return Err(Problem::at(
                path.as_ref(),
                format!("holds no certificate, and {name} names it"),
                "save the certificate in PEM form, which begins with -----BEGIN CERTIFICATE-----",
            ));
        }
        bundles.push(pem);
    }
    Ok(bundles)
}
