//! The CNCF's layout for Wasm in an OCI registry: one layer, and a config that names it.

use std::io::Cursor;
use std::time::Duration;

use alp_model::network::HostPattern;
use anyhow::{Context, Result, ensure};
use docker_credential::DockerCredential;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;

use super::{Download, check_size};
use crate::Plugin;

const LAYER: &str = "application/wasm";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
/// Holds `plugin.toml`. Other tools expect no second layer.
const MANIFEST_ANNOTATION: &str = "alp.plugin.manifest";

fn connect(source: &str) -> Result<(Client, Reference, RegistryAuth)> {
    let reference: Reference = source.trim_start_matches("oci://").parse()?;
    let registry = reference.resolve_registry();
    let is_loopback = registry
        .parse::<HostPattern>()
        .is_ok_and(|host| host.is_loopback());
    let config = ClientConfig {
        protocol: ClientProtocol::HttpsExcept(Vec::from_iter(
            is_loopback.then(|| registry.to_owned()),
        )),
        connect_timeout: Some(Duration::from_secs(30)),
        read_timeout: Some(Duration::from_secs(60)),
        ..ClientConfig::default()
    };
    let server = if registry == "index.docker.io" {
        "https://index.docker.io/v1/"
    } else {
        registry
    };
    let login = match docker_credential::get_credential(server)
        .or_else(|_| docker_credential::get_podman_credential(server))
    {
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            RegistryAuth::Basic(name, password)
        }
        Ok(DockerCredential::IdentityToken(_)) | Err(_) => RegistryAuth::Anonymous,
    };
    Ok((Client::try_from(config)?, reference, login))
}

fn by_digest(reference: &Reference, digest: &str) -> String {
    format!(
        "{}/{}@{digest}",
        reference.registry(),
        reference.repository()
    )
}

pub async fn pull(source: &str) -> Result<Download> {
    let (client, reference, login) = connect(source)?;
    let (image, digest) = client.pull_image_manifest(&reference, &login).await?;
    let layer = image
        .layers
        .iter()
        .find(|layer| layer.media_type == LAYER)
        .with_context(|| format!("it has no layer of the type {LAYER}"))?;
    check_size(layer.size.try_into()?)?;
    // No more is taken than was announced. The client checks the digest.
    let mut wasm = vec![0; layer.size.try_into()?];
    let mut filled = Cursor::new(&mut wasm[..]);
    client.pull_blob(&reference, layer, &mut filled).await?;
    ensure!(
        filled.position() == layer.size as u64,
        "the download was cut short"
    );
    Ok(Download {
        wasm,
        manifest: image
            .annotations
            .unwrap_or_default()
            .remove(MANIFEST_ANNOTATION),
        name: reference
            .repository()
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned(),
        pinned: by_digest(&reference, &digest),
    })
}

pub async fn push(plugin: &Plugin, imports: Vec<String>, target: &str) -> Result<String> {
    let (client, reference, login) = connect(target)?;
    let layers = [ImageLayer::new(
        plugin.wasm()?.into_owned(),
        LAYER.to_owned(),
        None,
    )];
    // With a fixed date, the same plugin always has the same digest.
    let config = json!({
        "created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip2",
        "layerDigests": [layers[0].sha256_digest()],
        "component": {"imports": imports, "exports": []},
    });
    let config = Config::new(config.to_string(), CONFIG.to_owned(), None);
    let annotations = [
        (
            MANIFEST_ANNOTATION.to_owned(),
            toml::to_string(&plugin.manifest)?,
        ),
        (
            "org.opencontainers.image.version".to_owned(),
            plugin.manifest.version.clone(),
        ),
    ];
    let image = OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.to_owned()),
        ..OciImageManifest::build(&layers, &config, Some(annotations.into()))
    };
    client
        .auth(&reference, &login, RegistryOperation::Push)
        .await?;
    for (data, digest) in [
        (&layers[0].data, &image.layers[0].digest),
        (&config.data, &image.config.digest),
    ] {
        client.push_blob(&reference, data.clone(), digest).await?;
    }
    // The client's own JSON leaves line ends unescaped, which registries refuse.
    let image = serde_json::to_vec(&image)?;
    let digest = format!("sha256:{}", alp_model::text::sha256(&image));
    client
        .push_manifest_raw(&reference, image, OCI_IMAGE_MEDIA_TYPE.parse()?)
        .await?;
    Ok(by_digest(&reference, &digest))
}
