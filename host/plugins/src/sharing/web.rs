//! A component at a URL, with the `plugin.toml` beside it if it is a `plugin.wasm`.

use std::time::Duration;

use alp_model::network::HostPattern;
use anyhow::{Context, Result, ensure};
use reqwest::{Client, Response, Url};

use super::{Download, check_size};
use crate::{Manifest, Plugin};

async fn get(client: &Client, url: Url) -> Result<Vec<u8>> {
    body(client.get(url).send().await?.error_for_status()?).await
}

pub async fn body(mut response: Response) -> Result<Vec<u8>> {
    check_size(response.content_length().unwrap_or(0))?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .context("the download was cut short")?
    {
        bytes.extend(chunk);
        check_size(bytes.len() as u64)?;
    }
    Ok(bytes)
}

pub async fn fetch(source: &str) -> Result<Download> {
    let url = Url::parse(source)?;
    let is_loopback = HostPattern::of_url(source).is_some_and(|(host, _)| host.is_loopback());
    ensure!(
        url.scheme() == "https" || is_loopback,
        "only HTTPS keeps a download from being changed on the way"
    );
    let client = Client::builder()
        .https_only(!is_loopback)
        .connect_timeout(Duration::from_secs(30))
        .read_timeout(Duration::from_secs(60))
        .user_agent("alp")
        .build()?;
    let file = url.path().rsplit('/').next().unwrap_or_default();
    let manifest = match file {
        Plugin::COMPONENT => Some(String::from_utf8(
            get(&client, url.join(Manifest::FILE)?).await?,
        )?),
        _ => None,
    };
    Ok(Download {
        wasm: get(&client, url.clone()).await?,
        manifest,
        name: file.trim_end_matches(".wasm").to_owned(),
        pinned: source.to_owned(),
    })
}
