//! A certificate authority for one sandbox. Its key signs one certificate, and is then dropped.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio_rustls::TlsAcceptor;

const HOUR: Duration = Duration::from_secs(3600);
/// A worker may have no time limit.
const LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Authority {
    pub certificate: String,
    pub acceptor: TlsAcceptor,
}

fn parameters(subject: &str, names: Vec<String>) -> Result<CertificateParams> {
    let mut parameters = CertificateParams::new(names)?;
    parameters
        .distinguished_name
        .push(DnType::CommonName, subject);
    (parameters.not_before, parameters.not_after) = (
        (SystemTime::now() - HOUR).into(),
        (SystemTime::now() + LIFE).into(),
    );
    Ok(parameters)
}

impl Authority {
    pub fn new(names: Vec<String>) -> Result<Self> {
        let (mut root, root_key) = (
            parameters("alp, for one sandbox", Vec::new())?,
            KeyPair::generate()?,
        );
        root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        root.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let certificate = root.self_signed(&root_key)?.pem();
        let (mut leaf, key) = (parameters("alp's proxy", names)?, KeyPair::generate()?);
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let leaf = leaf.signed_by(&key, &Issuer::new(root, root_key))?;
        let mut config = ServerConfig::builder_with_provider(Arc::new(crate::cryptography()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![leaf.der().clone()],
                PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            )?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self {
            certificate,
            acceptor: Arc::new(config).into(),
        })
    }
}
