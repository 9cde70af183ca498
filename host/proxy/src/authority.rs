//! A certificate authority for one sandbox. Only that sandbox trusts it, and its key stays in this process.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

const HOUR: Duration = Duration::from_secs(3600);
/// How long certificates are valid. A week, since a worker may have no time limit.
const LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Authority {
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

fn parameters(subject: &str, names: Vec<String>) -> Result<CertificateParams> {
    let mut parameters = CertificateParams::new(names)?;
    parameters
        .distinguished_name
        .push(DnType::CommonName, subject);
    parameters.not_before = (SystemTime::now() - HOUR).into();
    parameters.not_after = (SystemTime::now() + LIFE).into();
    Ok(parameters)
}

impl Authority {
    pub fn new() -> Result<Self> {
        let mut root = parameters("alp, for one sandbox", Vec::new())?;
        root.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        root.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: root.self_signed(&key)?.pem(),
            issuer: Issuer::new(root, key),
        })
    }

    /// Accepts the sandbox's TLS connections as the host `name`, with a certificate made for that name.
    pub fn acceptor(&self, name: &str) -> Result<TlsAcceptor> {
        let mut leaf = parameters("alp's proxy", vec![name.to_owned()])?;
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let leaf = leaf.signed_by(&key, &self.issuer)?;
        let mut config = ServerConfig::builder_with_provider(Arc::new(crate::cryptography()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![leaf.der().clone()],
                PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            )?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

/// The certificates in `pem` as a JKS file with Java's usual password, since Java reads no PEM.
pub fn java_trust_store(pem: &[u8]) -> Vec<u8> {
    const MAGIC_AND_VERSION: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let certificates = Vec::from_iter(CertificateDer::pem_slice_iter(pem).flatten());
    let mut store = Vec::from(MAGIC_AND_VERSION);
    store.extend((certificates.len() as u32).to_be_bytes());
    for (alias, certificate) in certificates.iter().enumerate() {
        let added_at = 0_u64;
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&alias.to_string()));
        store.extend(added_at.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend_from_slice(certificate);
    }
    // The format ends with a digest of the password, a fixed phrase and the content.
    let password = Vec::from_iter("changeit".encode_utf16().flat_map(u16::to_be_bytes));
    let digested = [&password[..], b"Mighty Aphrodite", &store].concat();
    let digest = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, &digested);
    store.extend_from_slice(digest.as_ref());
    store
}
