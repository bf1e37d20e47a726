//! As much of a browser as the forms need: a cookie, and a page's own forms filled in and sent.

use reqwest::Method;

use super::{captures, page};
use crate::harness::{Answer, Client};

/// Derefs to a [`Client`] that sends the cookie, to every path.
#[derive(Clone)]
pub struct Browser {
    client: Client,
    /// `NAME=VALUE`.
    pub cookie: String,
}

/// The fields that a click on one button would send, and where.
#[derive(Clone)]
pub struct PageForm {
    pub action: String,
    pub fields: Vec<(String, String)>,
}

impl Browser {
    /// Pastes the key of `account`, which is an agent or the operator.
    pub async fn sign_in(board: &Client, account: &Client) -> Self {
        let mut form = PageForm::on(&page(board, "/web/sign-in").await, "Sign in");
        let mut answer = form.clone().with(&[("key", &account.key)]).send(board).await;
        if answer.status == 307 {
            form.action = location(&answer);
            answer = form.with(&[("key", &account.key)]).send(board).await;
        }
        Self::after(board, &answer)
    }

    /// With the cookie that this answer set.
    #[track_caller]
    pub fn after(board: &Client, answer: &Answer) -> Self {
        assert_eq!(answer.status, 303, "{}", answer.text());
        Self::with_cookie(board, answer.header("set-cookie").unwrap().split(';').next().unwrap())
    }

    pub fn with_cookie(board: &Client, cookie: &str) -> Self {
        Self { client: board.with_key("").with_header("cookie", cookie), cookie: cookie.into() }
    }

    /// The first form of the page that has this button.
    pub async fn form(&self, path: &str, button: &str) -> PageForm {
        PageForm::on(&page(self, path).await, button)
    }

    pub async fn submit(&self, path: &str, button: &str, typed: &[(&str, &str)]) -> Answer {
        self.form(path, button).await.with(typed).send(self).await
    }

    pub async fn is_signed_in(&self) -> bool {
        self.get("/web/inbox").await.status == 200
    }
}

impl std::ops::Deref for Browser {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl PageForm {
    #[track_caller]
    pub fn on(html: &str, button: &str) -> Self {
        let end = format!(">{button}</button>");
        let mut forms = html.split("<form").skip(1).filter_map(|it| it.split("</form>").next());
        let form = forms.find(|form| form.contains(&end));
        let form = form.unwrap_or_else(|| panic!("no form has the button {button}:\n{html}"));
        let clicked = form.split(&end).next().and_then(|it| it.rsplit("<button").next());
        let hidden = captures(form, r#"<input type="hidden"([^>]*)>"#);
        let attribute = |tag: &str, name: &str| {
            let value = captures(tag, &format!(r#" {name}="([^"]*)""#)).into_iter().next()?;
            Some(value.replace("&#34;", "\"").replace("&#39;", "'"))
        };
        let tags = hidden.iter().map(String::as_str).chain(clicked);
        let fields = tags.filter_map(|tag| attribute(tag, "name").zip(attribute(tag, "value")));
        Self { action: attribute(form, "action").unwrap(), fields: fields.collect() }
    }

    /// Fills in these fields, in place of any of the same names.
    pub fn with(mut self, typed: &[(&str, &str)]) -> Self {
        self.fields.retain(|(name, _)| typed.iter().all(|(field, _)| field != name));
        self.fields.extend(typed.iter().map(|&(name, value)| (name.into(), value.into())));
        self
    }

    pub async fn send(&self, client: &Client) -> Answer {
        let body =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.fields).finish();
        let request = client.request(Method::POST, &self.action);
        Answer::to(request.header("content-type", "application/x-www-form-urlencoded").body(body))
            .await
    }
}

/// Where a redirect leads.
#[track_caller]
pub fn location(answer: &Answer) -> String {
    assert!(matches!(answer.status, 303 | 307), "{}: {}", answer.status, answer.text());
    answer.header("location").unwrap().into()
}
