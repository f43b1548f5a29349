//! TLS trusts the system's authorities, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.

use std::sync::{Arc, LazyLock};

use rustls::{ClientConfig, RootCertStore};

use super::QueryError;

pub(super) fn config() -> Result<Arc<ClientConfig>, QueryError> {
    static CONFIG: LazyLock<Result<Arc<ClientConfig>, QueryError>> = LazyLock::new(load);
    CONFIG.clone()
}

fn load() -> Result<Arc<ClientConfig>, QueryError> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let why = found.errors.first().map(|why| format!(" ({why})")).unwrap_or_default();
        return Err(QueryError::Connection(format!(
            "found no trusted certificates{why}; set SSL_CERT_FILE to a PEM file that holds some"
        )));
    }
    // rustls deprecates ring only for its lack of post-quantum key exchange. The provider that has
    // it is a long C build, which every test crate would pay for.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(provider.into());
    let builder =
        builder.with_safe_default_protocol_versions().expect("ring supports TLS 1.2 and 1.3");
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}
