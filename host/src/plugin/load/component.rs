//! From a file to a compiled component with a checked manifest. No board is needed for this.

use std::{borrow::Cow, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::RegexSet;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{bundle, schemas::DataSchemas, secrets::Secrets, settings};
use crate::{
    plugin::{
        Engine, PluginLimits, PluginSettings,
        credentials::CredentialMatcher,
        manifest::{Manifest, Name},
        operation::{input::InputShape, output::OutputShape},
        sandbox::{
            bindings::PluginPre,
            engine::MAX_MEMORY,
            instance::{Call, Crash, Export},
        },
    },
    settings::Span,
};

/// Several times the largest that any toolchain builds.
const MAX_FILE: u64 = 256 << 20;

pub struct Component {
    pub manifest: Manifest,
    /// The object of the settings in effect, with those given as text.
    pub settings: Value,
    pub(in crate::plugin) secrets: Secrets,
    pub(in crate::plugin) schemas: DataSchemas,
    pub(in crate::plugin) code: PluginPre<Call>,
    /// One pair for each of the manifest's operations.
    pub(in crate::plugin) shapes: Vec<(InputShape, OutputShape)>,
    pub(in crate::plugin) hook_filter: Option<RegexSet>,
    pub(in crate::plugin) credentials: Option<CredentialMatcher>,
}

impl Component {
    /// Whether this setting is declared secret, or has a part that is.
    pub fn is_secret(&self, setting: &str) -> bool {
        let mut alone = serde_json::json!({ setting: self.settings[setting] });
        self.manifest.settings.as_ref().is_some_and(|it| Secrets::mask_settings(it, &mut alone))
    }

    /// The name of the plugin in a file, and the file's SHA-256.
    pub async fn identify(engine: &Engine, file: &Path) -> Result<(Name, String)> {
        // This labels its log until the manifest has told its name.
        let label = "candidate".parse().map_err(anyhow::Error::msg)?;
        let table = PluginSettings { path: Some(file.into()), ..PluginSettings::default() };
        let bytes = read(&label, &table).await?;
        let sha256 = hex::encode(Sha256::digest(&bytes));
        let code = engine.compile(bytes).await?;
        Ok((describe(&code, &label, &table, None, Secrets::default()).await?.name, sha256))
    }

    /// Checks everything about a plugin but its name, its grants and its clashes with others.
    /// Without a `path`, the name picks a bundled one.
    pub async fn load(engine: &Engine, name: &Name, table: &PluginSettings) -> Result<Self> {
        ensure!(table.limits.memory.0 <= MAX_MEMORY, "limits.memory must be at most 1GiB");
        let code = engine.compile(read(name, table).await?).await?;
        let bare = describe(&code, name, table, None, Secrets::default()).await?;
        let settings = settings::in_effect(bare.settings_schema(), table)?;
        settings::check(bare.settings_schema(), &settings)?;
        let secrets = Secrets::new(bare.settings_schema(), settings.clone());
        let json = settings.to_string();
        let manifest = describe(&code, name, table, Some(&json), secrets.clone()).await;
        // The manifest may repeat a setting, and so may what is said about it.
        manifest
            .and_then(|manifest| Self::new(manifest, code, settings, secrets.clone()))
            .map_err(|error| anyhow!(secrets.mask(&format!("{error:#}"))))
    }

    /// The settings in effect, unchecked, with the secret ones masked.
    pub async fn masked_settings(
        engine: &Engine,
        name: &Name,
        table: &PluginSettings,
    ) -> Result<Value> {
        let code = engine.compile(read(name, table).await?).await?;
        let bare = describe(&code, name, table, None, Secrets::default()).await?;
        let mut settings = settings::in_effect(bare.settings_schema(), table)?;
        Secrets::mask_settings(bare.settings_schema(), &mut settings);
        Ok(settings)
    }

    fn new(
        mut manifest: Manifest,
        code: PluginPre<Call>,
        settings: Value,
        secrets: Secrets,
    ) -> Result<Self> {
        let schemas = DataSchemas::take_from(&mut manifest).context("its manifest is not valid")?;
        let shapes = manifest.operations.iter().map(|spec| {
            let shapes = || anyhow::Ok((InputShape::new(spec)?, OutputShape::new(spec)?));
            shapes().with_context(|| format!("its manifest is not valid: operation {}", spec.id))
        });
        let patterns =
            manifest.before_post.as_ref().and_then(|hook| hook.when_body_matches.as_ref());
        let hook_filter = patterns.map(RegexSet::new).transpose();
        Ok(Self {
            shapes: shapes.collect::<Result<_>>()?,
            hook_filter: hook_filter.context("its manifest is not valid: when_body_matches")?,
            credentials: CredentialMatcher::new(&manifest.credentials)
                .context("its manifest is not valid: credentials")?,
            manifest,
            settings,
            secrets,
            schemas,
            code,
        })
    }
}

async fn read(name: &Name, table: &PluginSettings) -> Result<Cow<'static, [u8]>> {
    let bytes = match &table.path {
        Some(path) => {
            let path = path.relative();
            let advice = || format!("cannot read {}; build it, or correct `path`", path.display());
            let file = tokio::fs::metadata(&path).await.with_context(advice)?;
            ensure!(
                file.is_file() && file.len() <= MAX_FILE,
                "{} is not a file of at most 256 MiB",
                path.display()
            );
            Cow::Owned(tokio::fs::read(&path).await.with_context(advice)?)
        }
        None => Cow::Borrowed(bundle::component(name).with_context(|| {
            let bundled = bundle::names().collect::<Vec<_>>().join(", ");
            format!(
                "it is not one of the bundled plugins ({bundled}); add `path = \"{name}.wasm\"`"
            )
        })?),
    };
    if let Some(expected) = &table.sha256 {
        let actual = hex::encode(Sha256::digest(&bytes));
        ensure!(
            actual.eq_ignore_ascii_case(expected.trim()),
            "the file is not the pinned one; if you trust it, set `sha256 = \"{actual}\"`"
        );
    }
    Ok(bytes)
}

async fn describe(
    code: &PluginPre<Call>,
    name: &Name,
    table: &PluginSettings,
    settings: Option<&str>,
    secrets: Secrets,
) -> Result<Manifest> {
    // The limit is meant for requests. A start must not fail because other plugins are compiling.
    let time = Span(table.limits.time.0 * 10);
    let call = Call::new(name.clone(), PluginLimits { time, ..table.limits }, secrets, None);
    let json = match call.run(code, Export::Describe(settings)).await {
        Ok((returned, _)) => returned.map(|response| response.body).unwrap_or_default(),
        Err(Crash::Fault(fault)) => bail!("it failed while describing itself: {fault}"),
        Err(Crash::Refused(error)) => return Err(error.into()),
        Err(Crash::PoolExhausted) => bail!("every plugin instance is in use; try again"),
    };
    Manifest::parse(&json).context("its manifest is not valid")
}
