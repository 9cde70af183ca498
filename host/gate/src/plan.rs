//! Expands a chain spec into linked task files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use alp_engine::Engine;
use alp_fs::own;
use alp_model::Error;
use alp_settings::task::{self, Defaults, TaskSource, file, is_plain_id};
use alp_settings::yaml::{self, Entry, FREE_PREFIX, Node, Value};
use alp_settings::{Environment, nearest};
use anyhow::{Context, Result};

use crate::lint::Lint;
use crate::load::{missing_goal, require_plugins};

const SPEC_KEYS: [&str; 2] = ["defaults", "hops"];
const MAX_HOPS: usize = 1000;

pub struct ChainPreview {
    pub first: PathBuf,
    pub hops: usize,
    pub warnings: Vec<String>,
    pub lint: Vec<String>,
}

/// Writes nothing unless every hop is a valid task.
pub fn plan(
    env: &Environment,
    spec: &Path,
    out: Option<&Path>,
    strict: bool,
) -> Result<ChainPreview> {
    let spec = file::read(env, spec);
    let source = TaskSource {
        file: spec.path.clone(),
        root: file::tree(&spec)?,
    };
    let hops = merged_hops(&source)?;
    let mut warnings = Vec::new();
    for entry in source.root.as_map().unwrap_or_default() {
        if !SPEC_KEYS.contains(&&*entry.key) && !entry.key.starts_with(FREE_PREFIX) {
            let advice = nearest(&entry.key, SPEC_KEYS)
                .map(|meant| format!("; did you mean `{meant}`?"))
                .unwrap_or_default();
            if strict {
                return Err(source
                    .fault(&entry.key, format!("unknown key{advice}"))
                    .into());
            }
            warnings.push(
                source
                    .fault(&entry.key, format!("unknown key, ignored{advice}"))
                    .message,
            );
        }
    }
    let defaults = Defaults::from_variables(env)?;
    // Inside a session the installed plugins are not visible, so their names are checked later, by the run.
    let engine = match alp_settings::trust::refuse_inside_sandbox() {
        Ok(()) => Some(Engine::open(env, &env.cwd)?),
        Err(_) => None,
    };
    let mut lint = Vec::new();
    for (_, hop) in &hops {
        let task = task::read(&spec.path, hop, &defaults, strict)?;
        if task.goal.is_empty() {
            return Err(missing_goal(&task).into());
        }
        if let Some(engine) = &engine {
            require_plugins(&task, &engine.plugins)?;
        }
        lint.extend(Lint::of(env, &task).lines());
        warnings.extend(task.warnings);
    }
    let mut seen = HashSet::new();
    warnings.retain(|warning| seen.insert(warning.clone()));
    if hops.len() > defaults.max_depth as usize + 1 {
        let links = hops.len() - 1;
        warnings.push(format!(
            "a run stops after {} links; set CCS_DISPATCH_CHAIN_MAX_DEPTH={links} to run them all",
            defaults.max_depth
        ));
    }
    let out = out.map_or_else(
        || spec.path.with_file_name("chain"),
        |out| env.cwd.join(out).components().collect(),
    );
    replace_hop_files(&out, &hops).with_context(|| format!("cannot write to {}", out.display()))?;
    Ok(ChainPreview {
        first: out.join(&hops[0].0),
        hops: hops.len(),
        warnings,
        lint,
    })
}

/// Each hop's file name and whole task; at least one.
pub fn merged_hops(source: &TaskSource) -> Result<Vec<(String, Node)>, Error> {
    let hops = source
        .root
        .get("hops")
        .and_then(Node::as_list)
        .filter(|hops| (1..=MAX_HOPS).contains(&hops.len()));
    let hops = hops
        .ok_or_else(|| source.fault("hops", format!("must be a list of 1 to {MAX_HOPS} tasks")))?;
    let defaults = source
        .root
        .get("defaults")
        .map_or(Some(&[][..]), Node::as_map);
    let defaults = defaults.ok_or_else(|| source.fault("defaults", "must be a mapping"))?;
    let mut names = Vec::new();
    for (index, hop) in hops.iter().enumerate() {
        let id = hop
            .get("id")
            .and_then(Node::as_text)
            .filter(|id| is_plain_id(id));
        let id = id.ok_or_else(|| {
            source.fault(
                &format!("hops[{index}].id"),
                "each task needs its own id, of letters, digits, `_`, `.` and `-`",
            )
        })?;
        names.push(format!("hop-{:02}-{id}.task.yaml", index + 1));
    }
    let merge = |(index, hop): (usize, &Node)| {
        let own = hop.as_map().unwrap_or_default();
        let inherited = defaults
            .iter()
            .filter(|default| own.iter().all(|entry| entry.key != default.key));
        let mut entries: Vec<_> = own
            .iter()
            .chain(inherited)
            .filter(|entry| entry.key != "next")
            .cloned()
            .collect();
        entries.extend(names.get(index + 1).map(|next| Entry {
            key: "next".into(),
            line: hop.line,
            node: Node::text(next),
        }));
        (
            names[index].clone(),
            Node {
                doubt: None,
                line: hop.line,
                value: Value::Map(entries),
            },
        )
    };
    Ok(hops.iter().enumerate().map(merge).collect())
}

/// The old files go only once all the new ones are written.
fn replace_hop_files(out: &Path, hops: &[(String, Node)]) -> std::io::Result<()> {
    own::create_dir_all(out)?;
    let drafts = tempfile::tempdir_in(out)?;
    for (name, task) in hops {
        own::write(drafts.path().join(name), yaml::to_text(task))?;
    }
    for (name, _) in hops {
        own::rename(drafts.path().join(name), out.join(name))?;
    }
    for entry in own::read_dir(out)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with("hop-")
            && name.ends_with(".task.yaml")
            && hops.iter().all(|hop| hop.0 != name)
        {
            own::remove_file(entry.path())?;
        }
    }
    Ok(())
}
