//! A host reaches its database over TLS, and stops with a clear message when it should not.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::board;
use crate::database::{self, Database, PASSWORD};
use crate::hosts::Testbed;
use crate::shell::{command, not_started};

pub fn check(testbed: Testbed, program: &Path) -> Result<()> {
    let folder = testbed.subfolder("database")?;
    certify(&folder, "ours", "")?;
    certify(&folder, "other", "")?;
    let leaf = "-CA ours.pem -CAkey ours.key -addext basicConstraints=CA:FALSE \
                -addext subjectAltName=IP:127.0.0.1";
    certify(&folder, "server", leaf)?;
    let tls = vec!["--web-crt", "server.pem", "--web-key", "server.key"];
    let database = Database::start(program, folder, tls)?;

    let settings = database::settings(&format!("wss://{}", database.address), "commons");
    let trusting = |authority| format!("{settings}ca_file = \"../database/{authority}.pem\"");
    let mut host = testbed.host("trusting", &trusting("ours"))?;
    host.start()?;
    board::join(host.running()?, "ada")?;
    println!("A host registered an agent over TLS");

    let wrong_password = trusting("ours").replace(PASSWORD, &format!("{PASSWORD}-not"));
    for (name, storage, cause) in [
        ("wrong-authority", trusting("other"), "certificate"),
        ("no-authority", settings.clone(), "certificate"),
        ("wrong-password", wrong_password, "password"),
    ] {
        let Err(error) = testbed.host(name, &storage)?.start() else { bail!("{name}: it started") };
        let error = error.to_string();
        let message = error.split_once('\n').unwrap_or_default().1.trim();
        ensure!(!message.contains(PASSWORD), "{name}: the message holds the password");
        ensure!(message.contains(cause), "{name}: the message names no {cause}: {message}");
        println!("  {name}: {message}");
    }
    Ok(())
}

/// Makes `NAME.key` and `NAME.pem`, which signs itself unless `more` arguments name an authority.
fn certify(folder: &Path, name: &str, more: &str) -> Result<()> {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 -subj /CN={name} \
         -keyout {name}.key -out {name}.pem {more}"
    );
    let mut openssl = command("openssl");
    openssl.current_dir(folder).args(arguments.split_whitespace());
    let output = openssl.output().map_err(|error| not_started(&openssl, error))?;
    ensure!(output.status.success(), "openssl: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
