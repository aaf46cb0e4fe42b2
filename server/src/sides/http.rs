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
/// Where replies commonly tell that more follows.
const USUAL_NEXT: [&str; 10] = [
    "next",
    "links.next",
    "paging.next",
    "next_cursor",
    "nextCursor",
    "next_page",
    "next_page_token",
    "nextPageToken",
    "has_more",
    "hasMore",
];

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
        for place in [items, next, total].into_iter().flatten() {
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
        for number in 1.. {
            let on_page = |problem: Problem| format!("Page {number}: {problem}");
            let response =
                endpoint::send(self.endpoint.client.get(url.clone())).await.map_err(on_page)?;
            let linked = next_link(response.headers());
            let body = endpoint::read_body(response, MOST_PAGE_MIB).await.map_err(on_page)?;
            let page = str::from_utf8(&body).map(|page| page.trim_start_matches('\u{feff}').trim());
            let page = page
                .ok()
                .filter(|page| check(page).is_ok())
                .ok_or_else(|| on_page("It is not valid JSON.".into()))?;

            let (before, place) = (spool.count, self.items(page).map_err(on_page)?);
            // Without its items, the page is quick to look through.
            let (items, page) = (
                &page[place.clone()],
                &format!("{}[]{}", &page[..place.start], &page[place.end..]),
            );
            self.put_all(items, spool).await?;
            let is_empty = spool.count == before;
            if !seen.insert(digest(&[if is_empty { url.as_str() } else { items }.as_bytes()])) {
                return Err(on_page(
                    "It repeats an earlier page, so the endpoint does not page as the config says."
                        .into(),
                ));
            }
            least_total = least_total.into_iter().chain(self.total(page).map_err(on_page)?).min();
            match self.following(&url, page, linked, spool.count - before).map_err(on_page)? {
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
        let total = text_at(page, self.total.as_deref().unwrap_or("total"))
            .and_then(|total| total.parse().ok());
        match (&self.total, total) {
            (Some(place), None) => Err(format!("It has no count under {place:?}.")),
            _ => Ok(total),
        }
    }

    async fn put_all(&self, items: &str, spool: &mut Spool) -> Result<(), Problem> {
        let (bytes, mut turn) = (items.as_bytes(), Turn::begin());
        let renamed = self
            .columns
            .iter()
            .map(|(name, _)| spool.column(name))
            .collect::<Result<Vec<_>, _>>()?;
        for item in json::members(bytes, 0..bytes.len()).unwrap_or_default() {
            let item = &items[item.value];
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
        let told = match &self.next {
            Some(place) => text_at(page, place),
            None => USUAL_NEXT.iter().find_map(|place| text_at(page, place)),
        };
        let number = |name: &str| {
            url.query_pairs()
                .find(|(own, _)| own == name)
                .and_then(|(_, value)| value.parse::<usize>().ok())
        };
        let is_address = |next: &str| {
            self.next.is_some() || next.starts_with(['/', '?']) || Endpoint::is_meant_by(next)
        };
        match (&self.paging, linked.as_deref().or(told.as_deref())) {
            (Paging::Numbers(_) | Paging::Offsets(_), _) if count == 0 => Ok(None),
            (Paging::Numbers(name), _) => Ok(Some(with(url, name, &(number(name).unwrap_or(1) + 1).to_string()))),
            (Paging::Offsets(name), _) => Ok(Some(with(url, name, &(number(name).unwrap_or(0) + count).to_string()))),
            (Paging::Cursor(name), _) if let Some(cursor) = &told => Ok(Some(with(url, name, cursor))),
            (_, None) if USUAL_NEXT.iter().all(|place| text_at(page, place).is_none()) => Ok(None),
            // Its headers may hold a credential.
            (_, Some(next)) if is_address(next) => match url.join(next) {
                Ok(next) if next.origin() == url.origin() => Ok(Some(next)),
                _ => Err("Its next page is on another host.".into()),
            },
            _ => Err("It says that more follows, and the config does not say how to get it. Set `next` and `cursor`, or `page`, or `offset`.".into()),
        }
    }
}

fn at(page: &str, place: &str) -> Option<Range<usize>> {
    let steps = path::parse(place).ok()?;
    json::span(page.as_bytes(), &Vec::from_iter(steps.iter().map(String::as_str)))
}

/// `None` for whatever means "nothing".
fn text_at<'a>(page: &'a str, place: &str) -> Option<Cow<'a, str>> {
    at(page, place)
        .map(|span| &page[span])
        .filter(|value| !["null", "false", "\"\""].contains(value))
        .map(json::unquoted)
}

fn with(url: &Url, name: &str, value: &str) -> Url {
    let mut next = url.clone();
    next.query_pairs_mut()
        .clear()
        .extend_pairs(url.query_pairs().filter(|(own, _)| own != name))
        .append_pair(name, value);
    next
}

/// RFC 8288.
fn next_link(headers: &HeaderMap) -> Option<String> {
    let links = headers
        .get_all(LINK)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split('<'));
    let is_next = |parameters: &str| {
        parameters
            .split([';', ','])
            .any(|one| one.trim().replace('"', "").eq_ignore_ascii_case("rel=next"))
    };
    links
        .filter_map(|link| link.split_once('>'))
        .find(|(_, parameters)| is_next(parameters))
        .map(|(address, _)| address.into())
}
