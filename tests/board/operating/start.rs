//! Starting while the database server does not answer.

use std::process::Output;

use tokio::net::TcpListener;

use crate::harness::{Folder, NO_PLUGINS};

/// Runs a command against a server that closes each connection, and counts those.
async fn beside_a_failing_server(arguments: &[&str], start_wait: &str) -> (Output, usize) {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}", server.local_addr().unwrap());
    let storage = format!("storage.url = '{url}'\nstorage.start_wait = '{start_wait}'");
    let folder = Folder::new(&format!("{NO_PLUGINS}{storage}"));
    let (mut output, mut connections) = (Box::pin(folder.command(arguments).output()), 0);
    loop {
        tokio::select! {
            output = &mut output => return (output.unwrap(), connections),
            _ = server.accept() => connections += 1,
        }
    }
}

#[tokio::test]
async fn a_start_tries_the_database_again_until_its_wait_is_over_and_says_so() {
    let (output, connections) = beside_a_failing_server(&["serve"], "5s").await;

    let log = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert_eq!(log.matches("trying again for up to").count(), connections - 1, "{log}");
    assert!(connections > 1, "{log}");
    assert!(log.contains("gave up after storage.start_wait, which is 5s: cannot connect"), "{log}");
}

#[tokio::test]
async fn a_check_of_the_settings_and_a_start_with_no_wait_try_the_database_once() {
    for (arguments, start_wait) in [(&["config", "check"][..], "1h"), (&["serve"], "off")] {
        let (output, connections) = beside_a_failing_server(arguments, start_wait).await;

        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot connect"), "{output:?}");
        assert_eq!((output.status.success(), connections), (false, 1));
    }
}
