//! The CNCF's layout for Wasm in an OCI registry: one layer, and a config that names it.

use std::io::Cursor;
use std::time::Duration;

use alp_model::network::HostPattern;
use anyhow::{Context, Result, ensure};
use docker_credential::DockerCredential;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::manifest::{ImageIndexEntry, OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use serde_json::{Value, json};

use super::{Download, check_size};
use crate::Plugin;

const LAYER: &str = "application/wasm";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
/// The annotation that holds `plugin.toml`. It is not a layer, since other tools expect only one.
const MANIFEST_ANNOTATION: &str = "alp.plugin.manifest";

fn is_loopback(host: &str) -> bool {
    host.parse::<HostPattern>()
        .is_ok_and(|host| host.is_loopback())
}

/// The digest of the Wasm component in an index, which may also hold attestations and images for other platforms.
fn component_in(index: &[ImageIndexEntry]) -> Option<String> {
    let entry = index.iter().find(|entry| {
        let platform = json!(entry.platform);
        platform["architecture"] == "wasm" && platform["os"] == "wasip2"
    });
    Some(entry?.digest.clone())
}

/// Trades an identity token, which is an OAuth refresh token, for a short-lived access token at the registry's token service.
async fn access_token(reference: &Reference, identity: &str, actions: &str) -> Result<String> {
    let registry = reference.resolve_registry();
    let client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_secs(60))
        .build()?;
    let scheme = if is_loopback(registry) {
        "http"
    } else {
        "https"
    };
    let greeting = client
        .get(format!("{scheme}://{registry}/v2/"))
        .send()
        .await?;
    let header = greeting
        .headers()
        .get(WWW_AUTHENTICATE)
        .context("the registry asks for no login")?;
    let challenges = http_auth::parse_challenges(header.to_str()?).unwrap_or_default();
    let parameter = |name: &str| {
        let bearer = challenges
            .iter()
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        let (_, value) = bearer
            .params
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.to_unescaped())
    };
    let realm = Url::parse(&parameter("realm").context("the registry names no token service")?)?;
    ensure!(
        realm.scheme() == "https"
            || (is_loopback(registry) && realm.host_str().is_some_and(is_loopback)),
        "the registry's token service does not use HTTPS"
    );
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "refresh_token")
        .append_pair("refresh_token", identity)
        .append_pair("client_id", "alp")
        .append_pair("service", &parameter("service").unwrap_or_default())
        .append_pair(
            "scope",
            &format!("repository:{}:{actions}", reference.repository()),
        )
        .finish();
    let request = client
        .post(realm)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let answer = request.body(form).send().await?.error_for_status()?;
    let answer: Value = serde_json::from_slice(&super::web::body(answer).await?)?;
    let token = answer["access_token"]
        .as_str()
        .context("the token service gave no token")?;
    Ok(token.to_owned())
}

/// The credentials from the user's `docker login` or `podman login`. `actions` is a token scope, such as `pull,push`.
async fn login(reference: &Reference, actions: &str) -> Result<RegistryAuth> {
    let server = match reference.resolve_registry() {
        "index.docker.io" => "https://index.docker.io/v1/",
        registry => registry,
    };
    let saved = docker_credential::get_credential(server)
        .or_else(|_| docker_credential::get_podman_credential(server));
    Ok(match saved {
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            RegistryAuth::Basic(name, password)
        }
        Ok(DockerCredential::IdentityToken(identity)) => {
            let token = access_token(reference, &identity, actions).await;
            RegistryAuth::Bearer(
                token.context("your saved login did not work, so log in to the registry again")?,
            )
        }
        Err(_) => RegistryAuth::Anonymous,
    })
}

fn connect(source: &str) -> Result<(Client, Reference)> {
    let reference: Reference = source.trim_start_matches("oci://").parse()?;
    let registry = reference.resolve_registry();
    let config = ClientConfig {
        protocol: ClientProtocol::HttpsExcept(Vec::from_iter(
            is_loopback(registry).then(|| registry.to_owned()),
        )),
        connect_timeout: Some(Duration::from_secs(30)),
        read_timeout: Some(Duration::from_secs(60)),
        platform_resolver: Some(Box::new(component_in)),
        ..ClientConfig::default()
    };
    Ok((Client::try_from(config)?, reference))
}

fn by_digest(reference: &Reference, digest: &str) -> String {
    format!(
        "{}/{}@{digest}",
        reference.registry(),
        reference.repository()
    )
}

pub async fn pull(source: &str) -> Result<Download> {
    let (client, reference) = connect(source)?;
    let (image, digest) = match login(&reference, "pull").await {
        Ok(login) => client.pull_image_manifest(&reference, &login).await?,
        // The saved login failed, but a public plugin needs no login.
        Err(refusal) => client
            .pull_image_manifest(&reference, &RegistryAuth::Anonymous)
            .await
            .map_err(|error| refusal.context(error))?,
    };
    let layer = image
        .layers
        .iter()
        .find(|layer| layer.media_type == LAYER)
        .with_context(|| format!("it has no layer of the type {LAYER}"))?;
    check_size(layer.size.try_into()?)?;
    // A fixed-size buffer stops the download at the announced size. The client checks the digest.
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
    let (client, reference) = connect(target)?;
    let login = login(&reference, "pull,push").await?;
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
