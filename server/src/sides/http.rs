//! Reads every page of a JSON endpoint. Any sign of a page that it did not get fails the run.

use std::{borrow::Cow, collections::HashSet, ops::Range};

use anyhow::{anyhow, bail};
use nixie_api::json::check;
use reqwest::header::{HeaderMap, LINK};
use url::Url;

use super::{Problem, Settings, Spool};
use crate::{
    external::endpoint::{self, Endpoint},
    message::digest::digest,
    payload::{json, path},
    rows::{Cell, column_identity},
    runtime::Turn,
};

const MOST_PAGE_MIB: usize = 64;
const NOTHING: [&str; 4] = ["null", "false", "0", "\"\""];
/// The identities of the fields where replies commonly count their items.
const USUAL_TOTALS: [&str; 5] =
    ["total", "totalcount", "totalelements", "totalitems", "odatacount"];

pub struct Pages {
    endpoint: Endpoint,
    columns: Vec<(String, Vec<String>)>,
    items: Option<String>,
    next: Option<String>,
    total: Option<String>,
    paging: Paging,
}

/// Each but the first with its parameter's name.
enum Paging {
    Links,
    Cursor(String),
    Numbers(String),
    Offsets(String),
}

impl Pages {
    pub fn new(url: &str, settings: &Settings) -> anyhow::Result<Self> {
        let Settings { items, next, total, .. } = settings;
        let paging = match (settings.cursor.clone(), settings.page.clone(), settings.offset.clone())
        {
            (None, None, None) => Paging::Links,
            (Some(name), None, None) => Paging::Cursor(name),
            (None, Some(name), None) if next.is_none() => Paging::Numbers(name),
            (None, None, Some(name)) if next.is_none() => Paging::Offsets(name),
            _ => bail!(
                "it pages in one way: by `next`, by `next` and `cursor`, by `page`, or by `offset`"
            ),
        };
        let steps = |text: &str| path::parse(text).map_err(|problem| anyhow!(problem));
        for place in [items, next, total].into_iter().flatten().filter(|place| !place.is_empty()) {
            steps(place)?;
        }
        let columns =
            settings.columns.iter().map(|(name, place)| Ok((name.clone(), steps(place)?)));
        Ok(Self {
            endpoint: Endpoint::new(url, &settings.headers)?,
            columns: columns.collect::<anyhow::Result<_>>()?,
            items: items.clone(),
            next: next.clone(),
            total: total.clone(),
            paging,
        })
    }

    pub async fn read(&self, spool: &mut Spool) -> Result<(), Problem> {
        let (mut url, mut seen, mut least_total) =
            (self.endpoint.url.clone(), HashSet::new(), None::<usize>);
        let mut first_status = None;
        for number in 1.. {
            let on_page = |problem: Problem| format!("Page {number}: {problem}");
            let response = endpoint::send_patiently(self.endpoint.client.get(url.clone()))
                .await
                .map_err(on_page)?;
            let linked = next_link(response.headers());
            let announced = response
                .headers()
                .get("x-total-count")
                .and_then(|count| count.to_str().ok()?.parse().ok());
            let body = endpoint::read_body(response, MOST_PAGE_MIB).await.map_err(on_page)?;
            let page = str::from_utf8(&body).map(|page| page.trim_start_matches('\u{feff}').trim());
            let page = page
                .ok()
                .filter(|page| check(page).is_ok())
                .ok_or_else(|| on_page("It is not valid JSON.".into()))?;

            let place = self.items(page).map_err(on_page)?;
            // Without its items, the page is quick to look through.
            let (list, page) = (
                &page[place.clone()],
                &format!("{}[]{}", &page[..place.start], &page[place.end..]),
            );
            let items = Vec::from_iter(
                json::members(list.as_bytes(), 0..list.len())
                    .into_iter()
                    .flatten()
                    .map(|item| &list[item.value]),
            );
            check_no_error(page, &mut first_status).map_err(on_page)?;
            let is_new = seen
                .insert(digest(&[if items.is_empty() { url.as_str() } else { list }.as_bytes()]));
            // Only asking for page 1 tells whether the first page was that, or page 0.
            let is_a_probe = number == 2
                && matches!(&self.paging, Paging::Numbers(name) if parameter(&self.endpoint.url, name).is_none());
            if is_new {
                self.put_all(&items, spool).await?;
            } else if !is_a_probe {
                return Err(on_page(
                    "It repeats an earlier page, so the endpoint does not page as the config says."
                        .into(),
                ));
            }
            least_total = least_total
                .into_iter()
                .chain(announced)
                .chain(self.total(page).map_err(on_page)?)
                .min();
            match self.following(&url, page, linked, items.len()).map_err(on_page)? {
                Some(next) => url = next,
                None => break,
            }
        }
        match least_total.filter(|total| *total > spool.count) {
            Some(total) => Err(format!(
                "The endpoint gave {} of its {total} items. Check how the config pages it.",
                spool.count
            )),
            None => Ok(()),
        }
    }

    fn items(&self, page: &str) -> Result<Range<usize>, Problem> {
        let items = match &self.items {
            None if page.starts_with('[') => Some(0..page.len()),
            named => at(page, named.as_deref().unwrap_or("items")),
        };
        items.filter(|place| page[place.clone()].starts_with('[')).ok_or_else(|| {
            format!(
                "It has no list under {:?}. `items` names the list's path.",
                self.items.as_deref().unwrap_or("items")
            )
        })
    }

    fn total(&self, page: &str) -> Result<Option<usize>, Problem> {
        let Some(place) = &self.total else {
            let counts =
                fields(page).into_iter().filter(|(name, _)| USUAL_TOTALS.contains(&&**name));
            return Ok(counts.filter_map(|(_, count)| count.parse().ok()).min());
        };
        let total = at(page, place).and_then(|span| json::unquoted(&page[span]).parse().ok());
        if total.is_some() || place.is_empty() {
            Ok(total)
        } else {
            Err(format!("It has no count under {place:?}."))
        }
    }

    async fn put_all(&self, items: &[&str], spool: &mut Spool) -> Result<(), Problem> {
        let mut turn = Turn::begin();
        let renamed = self
            .columns
            .iter()
            .map(|(name, _)| spool.column(name))
            .collect::<Result<Vec<_>, _>>()?;
        for item in items {
            for field in json::members(item.as_bytes(), 0..item.len()).unwrap_or_default() {
                let Some((name, _)) =
                    field.key.filter(|(name, _)| !column_identity(name).is_empty())
                else {
                    continue;
                };
                let column = spool.column(&name)?;
                if !renamed.contains(&column)
                    && !self.columns.iter().any(|(_, steps)| steps[..] == [&*name])
                {
                    spool.put(column, &Cell::of_json(&item[field.value]));
                }
            }
            for ((_, steps), column) in self.columns.iter().zip(&renamed) {
                let place = path::find(item.as_bytes(), steps).into_iter().next();
                spool.put(*column, &place.map_or(Cell::NULL, |place| Cell::of_json(&item[place])));
            }
            spool
                .end_row(|number| format!("Item {number}"))
                .map_err(|problem| format!("{problem} `columns` can name the key's field."))?;
            turn.give_way().await;
        }
        Ok(())
    }

    fn following(
        &self,
        url: &Url,
        page: &str,
        linked: Option<String>,
        count: usize,
    ) -> Result<Option<Url>, Problem> {
        let is_address = |next: &str| next.starts_with(['/', '?']) || Endpoint::is_meant_by(next);
        let signs = signs_of_more(page);
        let told = self.next.as_ref().map_or_else(
            || signs.iter().find(|sign| is_address(sign)).cloned(),
            |place| text_at(page, place),
        );
        match (&self.paging, linked.as_deref().or(told.as_deref())) {
            (Paging::Numbers(name), _) if count > 0 => Ok(Some(with_parameter(url, name, &parameter(url, name).map_or(1, |page| page + 1).to_string()))),
            (Paging::Offsets(name), _) if count > 0 => Ok(Some(with_parameter(url, name, &(parameter(url, name).unwrap_or(0) + count).to_string()))),
            // Some name the next number even then.
            (Paging::Numbers(_) | Paging::Offsets(_), _) if !signs.contains(&"true".into()) => Ok(None),
            (Paging::Cursor(name), _) if let Some(cursor) = &told => Ok(Some(with_parameter(url, name, cursor))),
            (_, None) if signs.is_empty() => Ok(None),
            // Its headers may hold a credential.
            (Paging::Links | Paging::Cursor(_), Some(next)) if self.next.is_some() || is_address(next) => match url.join(next) {
                Ok(next) if next.origin() == url.origin() => Ok(Some(next)),
                _ => Err("Its next page is on another host.".into()),
            },
            _ => Err("It says that more follows, and the config does not say how to get it. Set `next` and `cursor`, or `page`, or `offset`.".into()),
        }
    }
}

/// The plain values near the top of a reply, each with its name's identity. One under `next` or `error` keeps that name.
fn fields(page: &str) -> Vec<(String, &str)> {
    fn inside((parent, text): (String, &str)) -> Vec<(String, &str)> {
        let Some(members) = json::members(text.as_bytes(), 0..text.len()) else {
            return vec![(parent, text)];
        };
        let field = |json::Member { key, value }| {
            let name = key
                .filter(|_| !["next", "error", "errors"].contains(&&*parent))
                .map_or(parent.clone(), |(key, _)| column_identity(&key));
            (name, &text[value])
        };
        members.into_iter().map(field).collect()
    }
    (0..3).fold(vec![(String::new(), page)], |fields, _| {
        fields.into_iter().flat_map(inside).collect()
    })
}

/// Some endpoints report an error inside a 200, with no items, which would pass for the last page.
fn check_no_error(page: &str, first_status: &mut Option<Vec<String>>) -> Result<(), Problem> {
    let fields = fields(page);
    let is_error = |(name, value): &&(String, &str)| match &**name {
        "error" | "errors" | "errcode" | "errorcode" => {
            !NOTHING.contains(value) && *value != "\"0\""
        }
        "ok" | "success" => *value == "false",
        _ => false,
    };
    let status = fields.iter().filter(|(name, _)| ["code", "status", "retcode"].contains(&&**name));
    let status = Vec::from_iter(status.map(|(_, value)| (*value).to_owned()));
    match fields.iter().find(is_error) {
        Some((name, _)) => Err(format!("It reports an error, in its field {name}.")),
        None if *first_status.get_or_insert_with(|| status.clone()) != status => {
            Err("Its code or status is not that of the first page.".into())
        }
        None => Ok(()),
    }
}

/// The values by which a reply says that more follows.
fn signs_of_more(page: &str) -> Vec<Cow<'_, str>> {
    let is_sign = |(name, value): &(String, &str)| match &**name {
        "last" | "islast" => *value == "false",
        name => (name.contains("next") || name.ends_with("more")) && !NOTHING.contains(value),
    };
    fields(page).into_iter().filter(is_sign).map(|(_, value)| json::unquoted(value)).collect()
}

fn parameter(url: &Url, name: &str) -> Option<usize> {
    url.query_pairs().find(|(own, _)| own == name)?.1.parse().ok()
}

fn at(page: &str, place: &str) -> Option<Range<usize>> {
    let steps = path::parse(place).ok()?;
    json::span(page.as_bytes(), &Vec::from_iter(steps.iter().map(String::as_str)))
}

fn text_at<'a>(page: &'a str, place: &str) -> Option<Cow<'a, str>> {
    at(page, place)
        .map(|span| &page[span])
        .filter(|value| !NOTHING.contains(value))
        .map(json::unquoted)
}

fn with_parameter(url: &Url, name: &str, value: &str) -> Url {
    let mut next = url.clone();
    next.query_pairs_mut()
        .clear()
        .extend_pairs(url.query_pairs().filter(|(own, _)| own != name))
        .append_pair(name, value);
    next
}

/// As in RFC 8288, where one link may have several relations.
fn next_link(headers: &HeaderMap) -> Option<String> {
    let links = headers
        .get_all(LINK)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split('<'));
    let is_next = |parameters: &str| {
        parameters
            .split([';', ','])
            .filter_map(|parameter| parameter.split_once('='))
            .filter(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))
            .flat_map(|(_, relations)| relations.split([' ', '\t', '"']))
            .any(|relation| relation.eq_ignore_ascii_case("next"))
    };
    links
        .filter_map(|link| link.split_once('>'))
        .find(|(_, parameters)| is_next(parameters))
        .map(|(address, _)| address.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_link_is_found_however_its_relation_is_spelled() {
        for (links, expected) in [
            (r#"</1>; rel="first", </2>; rel="next""#, Some("/2")),
            (r#"</2>; rel="next last""#, Some("/2")),
            ("</2>; REL = Next, </9>; rel=last", Some("/2")),
            (r#"</1>; rel="prev"; title="next""#, None),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(LINK, links.parse().unwrap());
            assert_eq!(next_link(&headers).as_deref(), expected, "{links}");
        }
    }
}
