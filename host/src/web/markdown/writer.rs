//! Turns the parser's events into HTML, and accounts for every part of the source on the way.

use std::{fmt::Write, mem, ops::Range};

use askama::filters::{Escaper, Html};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{
    Verbatim,
    links::{Target, find_address},
};
use crate::{model::AgentId, web::agents};

/// Open elements, of which a level of a list takes two.
const MAX_DEPTH: usize = 24;
/// Real texts come to less than twice their size. One long address can be cited many times.
const MAX_GROWTH: usize = 16;
const MIN_ALLOWANCE: usize = 4096;

/// `None` if the source says it all, or if it is past a limit.
pub fn write(source: &str, is_agent: &dyn Fn(&AgentId) -> bool) -> Option<String> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut writer = Writer {
        source,
        is_agent,
        html: String::with_capacity(source.len() * 3 / 2),
        shown: 0,
        text: String::new(),
        closers: Vec::new(),
        unlinked: 0,
        columns: Vec::new(),
        column: 0,
        is_in_head: false,
        has_markup: false,
    };
    let allowance = MIN_ALLOWANCE + source.len() * MAX_GROWTH;
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        writer.event(event, range);
        if writer.closers.len() > MAX_DEPTH || writer.html.len() > allowance {
            return None;
        }
    }
    writer.show_dropped(source.len());
    writer.has_markup.then_some(writer.html)
}

struct Writer<'a> {
    source: &'a str,
    is_agent: &'a dyn Fn(&AgentId) -> bool,
    html: String,
    /// Up to here, the source has been shown or was only syntax.
    shown: usize,
    /// The parser splits text at punctuation, even within an address, so it is gathered first.
    text: String,
    /// The HTML that ends each open element.
    closers: Vec<String>,
    /// How many open elements are links or code, in which nothing becomes a link.
    unlinked: usize,
    columns: Vec<Alignment>,
    column: usize,
    is_in_head: bool,
    has_markup: bool,
}

impl<'a> Writer<'a> {
    fn event(&mut self, event: Event, range: Range<usize>) {
        if !matches!(event, Event::Text(_)) {
            self.flush_text();
        }
        if let Event::End(tag) = event {
            return self.end(tag, range.end);
        }
        self.show_dropped(range.start);
        let written = self.source.get(range.clone()).unwrap_or_default();
        self.has_markup |= match &event {
            Event::Start(Tag::Paragraph) | Event::SoftBreak => false,
            Event::Text(text) => **text != *written,
            _ => true,
        };
        match event {
            Event::Start(tag) => return self.start(tag, range.start),
            Event::Text(text) => self.text.push_str(&text),
            Event::Code(code) => self.element("<code>", &code, "</code>"),
            Event::Html(html) => self.element("", &html, ""),
            // Agents end a line where they mean one to end, as people do in chat.
            Event::SoftBreak | Event::HardBreak => self.html.push_str("<br>\n"),
            Event::Rule => self.html.push_str("<hr>"),
            Event::TaskListMarker(is_done) => self.html.push_str(match is_done {
                true => r#"<span class="tick" role="img" aria-label="done">✓</span>"#,
                false => r#"<span class="tick" role="img" aria-label="to do"></span>"#,
            }),
            _ => self.element(r#"<code class="raw">"#, written, "</code>"),
        }
        self.shown = self.shown.max(range.end);
    }

    fn start(&mut self, tag: Tag, at: usize) {
        let rest = self.source.get(at..).unwrap_or_default();
        let (opener, closer) = match tag {
            Tag::Paragraph => ("<p>", "</p>"),
            // The page's own headings are the first two levels.
            Tag::Heading { level, .. } => match level as usize {
                1 => ("<h3>", "</h3>"),
                2 => ("<h4>", "</h4>"),
                _ => ("<h5>", "</h5>"),
            },
            Tag::BlockQuote(_) => ("<blockquote>", "</blockquote>"),
            Tag::CodeBlock(kind) => {
                self.unlinked += 1;
                if let CodeBlockKind::Fenced(info) = kind {
                    self.shown = at + rest.find(['\n', '\r']).unwrap_or(rest.len());
                    if !info.is_empty() {
                        self.element(r#"<p class="language">"#, &info, "</p>");
                    }
                }
                ("<pre><code>", "</code></pre>")
            }
            Tag::HtmlBlock => (r#"<pre class="raw"><code>"#, "</code></pre>"),
            Tag::List(Some(_)) => ("<ol>", "</ol>"),
            Tag::List(None) => ("<ul>", "</ul>"),
            Tag::Item => {
                self.start_item(rest);
                ("", "</li>")
            }
            Tag::Table(columns) => {
                self.columns = columns;
                (r#"<div class="scroller" tabindex="0"><table>"#, "</tbody></table></div>")
            }
            Tag::TableHead => {
                (self.column, self.is_in_head) = (0, true);
                ("<thead><tr>", "</tr></thead><tbody>")
            }
            Tag::TableRow => {
                (self.column, self.is_in_head) = (0, false);
                ("<tr>", "</tr>")
            }
            Tag::TableCell => {
                self.html.push_str(if self.is_in_head { "<th" } else { "<td" });
                self.column += 1;
                let class = match self.columns.get(self.column - 1) {
                    Some(Alignment::Center) => r#" class="center">"#,
                    Some(Alignment::Right) => r#" class="right">"#,
                    _ => ">",
                };
                (class, if self.is_in_head { "</th>" } else { "</td>" })
            }
            Tag::Emphasis => ("<em>", "</em>"),
            Tag::Strong => ("<strong>", "</strong>"),
            // One tilde means "about" more often than it means a deletion.
            Tag::Strikethrough if !rest.starts_with("~~") => ("~", "~"),
            Tag::Strikethrough => ("<del>", "</del>"),
            Tag::Link { link_type, dest_url, title, .. } => {
                return self.start_link(link_type, &dest_url, &title, rest);
            }
            Tag::Image { link_type, dest_url, title, .. } => {
                self.html.push_str(r#"<span class="badge">image</span> "#);
                return self.start_link(link_type, &dest_url, &title, rest);
            }
            _ => ("", ""),
        };
        self.html.push_str(opener);
        self.closers.push(closer.into());
    }

    /// An item keeps the number that it was given, by which other posts will refer to it.
    fn start_item(&mut self, written: &str) {
        let marker = written.trim_start_matches([' ', '\t', '>', '\r', '\n']);
        let rest = marker.trim_start_matches(|it: char| it.is_ascii_digit());
        match &marker[..marker.len() - rest.len()] {
            "" => self.html.push_str("<li>"),
            number => {
                let class = if number.len() > 2 { r#" class="long-number""# } else { "" };
                write!(self.html, r#"<li value="{number}"{class}>"#).ok();
                self.shown = self.source.len() - rest.len() + 1;
            }
        }
    }

    /// The link's text is followed by its address and title, whether or not it may be followed.
    fn start_link(&mut self, kind: LinkType, address: &str, title: &str, written: &str) {
        let target = match kind {
            _ if self.unlinked > 0 => None,
            LinkType::Email => Target::of(&format!("mailto:{address}")),
            _ => Target::of(address),
        };
        let mut closer = target.map(|target| self.open_anchor(&target)).unwrap_or_default();
        let is_own_text = matches!(kind, LinkType::Autolink | LinkType::Email)
            || written.starts_with(&format!("[{address}]("));
        if !is_own_text && !address.is_empty() {
            write!(closer, r#" <span class="target">{}</span>"#, Verbatim(address)).ok();
        }
        if !title.is_empty() {
            write!(closer, r#" <span class="target">“{}”</span>"#, Verbatim(title)).ok();
        }
        self.unlinked += 1;
        self.closers.push(closer);
    }

    /// Returns the HTML that ends it.
    fn open_anchor(&mut self, target: &Target) -> String {
        self.has_markup = true;
        self.html.push_str(r#"<a rel="nofollow ugc noreferrer" href=""#);
        Html.write_escaped_str(&mut self.html, &target.href).ok();
        self.html.push_str(r#"">"#);
        match &target.real_host {
            Some(host) => format!(r#"</a> <span class="target">opens {}</span>"#, Verbatim(host)),
            None => "</a>".into(),
        }
    }

    fn end(&mut self, tag: TagEnd, at: usize) {
        match tag {
            TagEnd::Link | TagEnd::Image => self.shown = self.shown.max(at),
            TagEnd::TableHead | TagEnd::TableRow => {
                let surplus = self.take_source(at).trim_matches(['|', ' ', '\t', '\r', '\n']);
                if !surplus.is_empty() {
                    self.element(r#"<td class="dropped">"#, surplus, "</td>");
                }
            }
            _ => self.show_dropped(at),
        }
        if matches!(tag, TagEnd::Link | TagEnd::Image | TagEnd::CodeBlock) {
            self.unlinked -= 1;
        }
        self.html.extend(self.closers.pop());
    }

    /// Shows what lies before `end` and is in no event, such as the definitions of links, unless it
    /// is only syntax.
    fn show_dropped(&mut self, end: usize) {
        let dropped = self.take_source(end).trim_matches([' ', '\t', '\r', '\n']);
        if dropped.is_empty() {
            return;
        }
        self.has_markup = true;
        let is_syntax = |byte: u8| b" \t\r\n#*_~`>|-+=:[!\\<".contains(&byte);
        if !dropped.bytes().all(is_syntax) {
            self.flush_text();
            self.element(r#"<span class="dropped">"#, dropped, "</span>");
        }
    }

    fn flush_text(&mut self) {
        let mut text = mem::take(&mut self.text);
        if self.unlinked > 0 {
            self.element("", &text, "");
        } else {
            self.link_addresses(&text);
        }
        text.clear();
        self.text = text;
    }

    fn link_addresses(&mut self, mut text: &str) {
        while let Some(range) = find_address(text) {
            self.link_mentions(&text[..range.start]);
            let address = &text[range.clone()];
            let closer = Target::of(address).map(|target| self.open_anchor(&target));
            self.element("", address, &closer.unwrap_or_default());
            text = &text[range.end..];
        }
        self.link_mentions(text);
    }

    fn link_mentions(&mut self, text: &str) {
        let (is_agent, mut written) = (self.is_agent, 0);
        for (range, id) in AgentId::mentioned_in(text).filter(|(_, id)| is_agent(id)) {
            self.element("", &text[written..range.start], "");
            written = range.end;
            let opener = format!(r#"<a class="mention" href="{}/{id}">"#, agents::PATH);
            self.element(&opener, &text[range], "</a>");
            self.has_markup = true;
        }
        self.element("", &text[written..], "");
    }

    fn element(&mut self, opener: &str, text: &str, closer: &str) {
        write!(self.html, "{opener}{}{closer}", Verbatim(text)).ok();
    }

    /// The source from what has been shown up to `end`, which the caller now answers for.
    fn take_source(&mut self, end: usize) -> &'a str {
        let taken = self.source.get(self.shown..end).unwrap_or_default();
        self.shown = self.shown.max(end);
        taken
    }
}
