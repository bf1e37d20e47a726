//! `commons plugin new`: a template, an SDK and the interface, unpacked as one project.

use std::{
    fs,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use flate2::read::GzDecoder;

use crate::{plugin::bundle, settings::Name};

const ARCHIVE: &[u8] = include_bytes!("../../../bundled/sdk.tar.gz");
const TEMPLATES: &str = "plugins/templates";

/// The templates make operation ids by putting a verb before the name.
const MAX_NAME_LENGTH: usize = 50;

#[derive(Args)]
pub struct Options {
    /// The name of the plugin, and of its folder
    name: Name,
    #[arg(long, ignore_case = true)]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
}

/// What differs between the languages.
struct Kit {
    template: &'static str,
    /// The SDK's folder in the archive, and in the project.
    sdk: (&'static str, &'static str),
    source: &'static str,
    /// What installs the language's tools, in the project's folder.
    setup: &'static [&'static str],
    test: &'static str,
}

impl Language {
    pub fn setup(self) -> &'static [&'static str] {
        self.kit().setup
    }

    fn kit(self) -> Kit {
        match self {
            Self::Rust => Kit {
                template: "rust",
                // Two levels deep, as here, because the crate reads `../../wit`.
                sdk: ("plugins/sdk", "sdk/rust"),
                source: "src/lib.rs",
                setup: &["rustup target add wasm32-wasip2"],
                test: "cargo test",
            },
            Self::Python => Kit {
                template: "python",
                sdk: ("plugins/sdk-python", ""),
                source: "app.py",
                setup: &["python3 -m venv .venv", ".venv/bin/pip install -r requirements.txt"],
                test: "python3 -m unittest",
            },
            Self::Js => Kit {
                template: "js",
                sdk: ("plugins/sdk-js", "sdk"),
                source: "plugin.js",
                setup: &["npm install"],
                test: "npm test",
            },
        }
    }
}

pub fn run(Options { name, lang }: &Options) -> Result<()> {
    ensure!(name.len() <= MAX_NAME_LENGTH, "choose a name of at most {MAX_NAME_LENGTH} characters");
    ensure!(
        name.as_str() != "board" && bundle::component(name).is_none(),
        "the name {name} belongs to the board or to a bundled plugin; choose another"
    );
    let project = Path::new(name.as_str());
    match fs::create_dir(project) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("./{name} already exists; choose another name, or run this in another folder")
        }
        created => created.with_context(|| format!("cannot create ./{name}"))?,
    }
    let kit = lang.kit();
    kit.unpack(name, project).with_context(|| format!("cannot write ./{name}"))?;

    println!(
        "Created {name}. Its code is in {name}/{}. To test it, and then serve it:\n",
        kit.source
    );
    println!("  cd {name}");
    kit.setup.iter().for_each(|step| println!("  {step}"));
    println!("  {}\n  commons plugin dev", kit.test);
    Ok(())
}

impl Kit {
    fn unpack(&self, name: &Name, project: &Path) -> Result<()> {
        for entry in tar::Archive::new(GzDecoder::new(ARCHIVE)).entries()? {
            let mut entry = entry?;
            let archived = entry.path()?.into_owned();
            let Some(path) = self.place(&archived).map(|place| project.join(place)) else {
                continue;
            };
            let mut text = String::new();
            entry.read_to_string(&mut text)?;
            if archived.starts_with(TEMPLATES) {
                text = rename(&text, name);
            }
            fs::create_dir_all(path.parent().unwrap_or(project))?;
            fs::write(path, text)?;
        }
        Ok(())
    }

    /// Where a file of the archive goes in this language's project, if it does.
    fn place(&self, archived: &Path) -> Option<PathBuf> {
        let template = format!("{TEMPLATES}/{}", self.template);
        [(template.as_str(), ""), self.sdk, ("wit", "wit")]
            .into_iter()
            .find_map(|(from, to)| Some(Path::new(to).join(archived.strip_prefix(from).ok()?)))
    }
}

/// The templates are working plugins called `my-plugin`, which is `my_plugin` in an identifier.
fn rename(text: &str, name: &Name) -> String {
    let parts =
        text.split("my-plugin").map(|part| part.replace("my_plugin", &name.replace('-', "_")));
    parts.collect::<Vec<_>>().join(name)
}
