//! The user's settings for git and the package managers, as a sandbox gets them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alp_sandbox::Places;
use alp_sandbox::credentials::{Cleaned, Format, clean};
use alp_settings::files::read_text;
use alp_workspace::Repository;

use crate::Engine;

const FILES: [(Format, &str); 5] = [
    (
        Format::Git,
        "~/.gitconfig ~/.config/git/config $GIT_CONFIG_GLOBAL /etc/gitconfig /usr/local/etc/gitconfig $GIT_CONFIG_SYSTEM",
    ),
    (
        Format::Lines,
        "~/.npmrc $npm_config_userconfig $NPM_CONFIG_USERCONFIG $NPM_CONFIG_GLOBALCONFIG $NVM_BIN/../etc/npmrc /etc/npmrc \
        /usr/etc/npmrc /usr/local/etc/npmrc ~/.yarnrc ~/.yarnrc.yml ~/.config/pnpm/rc ~/.config/pnpm/config.yaml \
        ~/.config/pip/pip.conf ~/.pip/pip.conf $PIP_CONFIG_FILE $VIRTUAL_ENV/pip.conf $CONDA_PREFIX/pip.conf /etc/pip.conf \
        /etc/xdg/pip/pip.conf ~/.condarc ~/.mambarc ~/.conda/.condarc ~/.config/conda/.condarc $CONDARC $CONDA_PREFIX/.condarc \
        $CONDA_EXE/../../.condarc ~/.config/go/env $GOENV ~/.gemrc ~/.gradle/init.gradle ~/.gradle/init.gradle.kts \
        ~/.gradle/init.d $GRADLE_USER_HOME/init.gradle $GRADLE_USER_HOME/init.gradle.kts $GRADLE_USER_HOME/init.d /etc/environment",
    ),
    (
        Format::Properties,
        "~/.gradle/gradle.properties $GRADLE_USER_HOME/gradle.properties",
    ),
    (
        Format::Toml,
        "~/.cargo/config ~/.cargo/config.toml ~/.cargo/credentials ~/.cargo/credentials.toml $CARGO_HOME/config \
        $CARGO_HOME/config.toml $CARGO_HOME/credentials $CARGO_HOME/credentials.toml ~/.config/uv/uv.toml $UV_CONFIG_FILE \
        /etc/uv/uv.toml ~/.config/pypoetry/config.toml ~/.config/pdm/config.toml ~/.config/ruff/ruff.toml ~/.bunfig.toml \
        ~/.config/mise/config.toml ~/.config/mise/conf.d $MISE_GLOBAL_CONFIG_FILE",
    ),
    (
        Format::Xml,
        "~/.m2/settings.xml /etc/maven/settings.xml $MAVEN_HOME/conf/settings.xml $M2_HOME/conf/settings.xml",
    ),
];
/// Tools look for these in each directory above a project.
const FILES_ABOVE: [(Format, &str); 4] = [
    (Format::Toml, ".cargo/config.toml"),
    (Format::Toml, "mise.toml"),
    (Format::Toml, ".mise.toml"),
    (Format::Lines, ".yarnrc.yml"),
];
/// The settings that name a file or a directory which the tool then reads.
const PATH_SETTINGS: &str = "core.excludesfile core.attributesfile core.hookspath commit.template init.templatedir \
    blame.ignorerevsfile http.sslcainfo lfs.storage cafile cert cainfo find-links directory local-registry localrepository \
    org.gradle.java.home";
const FILE_BYTES: u64 = 1 << 20;

pub struct ToolSettings {
    /// The cleaned settings files, by their real paths.
    pub files: BTreeMap<PathBuf, Cleaned>,
    /// The links that lead to those files, and the paths that their settings name.
    pub named: Places,
}

struct ToolSettingsReader<'a> {
    engine: &'a Engine,
    has_variable: &'a dyn Fn(&str) -> bool,
    found: ToolSettings,
}

impl ToolSettings {
    pub fn secrets(self) -> impl Iterator<Item = String> {
        self.files.into_values().flat_map(|file| file.secrets)
    }
}

impl Engine {
    pub(crate) fn tool_settings(&self, has_variable: &dyn Fn(&str) -> bool) -> ToolSettings {
        let mut reader = ToolSettingsReader {
            engine: self,
            has_variable,
            found: ToolSettings {
                files: BTreeMap::new(),
                named: self.no_places(),
            },
        };
        for (format, list) in FILES {
            for path in self.paths_in(list) {
                reader.add(&path, format);
                for entry in path.read_dir().into_iter().flatten().flatten() {
                    reader.add(&entry.path(), format);
                }
            }
        }
        let root = self.outermost_root();
        for above in root.ancestors().skip(1) {
            for (format, name) in FILES_ABOVE {
                reader.add(&above.join(name), format);
            }
        }
        // No agent can write the repository's own config, so what it names is the user's choice.
        if let Some(repository) = Repository::at(&root) {
            let config = repository.common_dir.join("config");
            let settings = reader
                .read(&config, Format::Git)
                .unwrap_or_default()
                .settings;
            reader.add_what_is_named(&config, &settings);
        }
        reader.found
    }
}

impl ToolSettingsReader<'_> {
    /// A file that cannot be read as text is shown empty.
    fn read(&self, path: &Path, format: Format) -> Option<Cleaned> {
        let text = || read_text(path, FILE_BYTES).unwrap_or_default();
        path.is_file()
            .then(|| clean(&text(), format, self.has_variable))
    }

    fn add(&mut self, path: &Path, format: Format) {
        let real = self.found.named.follow(path);
        let Some(real) = real.filter(|real| !self.found.files.contains_key(real)) else {
            return;
        };
        if let Some(cleaned) = self.read(&real, format) {
            let settings = cleaned.settings.clone();
            self.found.files.insert(real, cleaned);
            self.add_what_is_named(path, &settings);
        }
    }

    fn add_what_is_named(&mut self, file: &Path, settings: &[(String, String)]) {
        for (name, value) in settings {
            let Some(path) = self.engine.env.expand(&value.replace("${user.home}", "~")) else {
                continue;
            };
            if name == "include.path" || name == "includeif.path" {
                self.add(&file.with_file_name("").join(path), Format::Git);
            } else if PATH_SETTINGS.split_whitespace().any(|known| known == name) {
                self.found.named.add(&path);
            } else if name.starts_with("filter.") || name == "linker" || name == "rustc-wrapper" {
                for word in value.split_whitespace() {
                    self.found
                        .named
                        .add_program(&self.engine.env.expand_or_keep(word));
                }
            }
        }
    }
}
