//! Each kind of side gives the same rows, or fails the run.

use std::{collections::HashMap, fs};

use axum::{
    Router,
    extract::{Path, Query},
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::get,
};
use serde_json::json;

use crate::support::*;

const CLEAN: &str =
    "key,amount,day,title\nA-1,1234.5,2027-01-13,\"Tea, 绿茶\"\nA-2,-7,2027-02-01,\n";

/// Compares each side with the clean file. Returns each run's problem, or else its ledger.
async fn outcomes(database: &Database, sides: &[String]) -> Vec<String> {
    fs::write(database.folder.path().join("clean.csv"), CLEAN).unwrap();
    let entry = |(name, side)| {
        format!(
            "[[reconciliations]]\nname = '{name}'\ngrace = '0s'\nleft.file = 'clean.csv'\nright = {{ {side} }}\n"
        )
    };
    let broker = Broker::new().await;
    let server = Server::configured(
        &broker.url(),
        database,
        &String::from_iter(sides.iter().enumerate().map(entry)),
    )
    .await;
    let mut outcomes = Vec::new();
    for name in 0..sides.len() {
        let run = server.run_to_its_end(&name.to_string(), json!({})).await;
        let found = server.discrepancies(&format!("reconciliation={name}")).await;
        outcomes.push(run.problem.unwrap_or(if found.is_empty() {
            "agrees".into()
        } else {
            format!("{found:?}")
        }));
    }
    outcomes
}

fn assert_each<'a>(outcomes: Vec<String>, expected: impl IntoIterator<Item = &'a str>) {
    let expected = Vec::from_iter(expected);
    assert_eq!(outcomes.len(), expected.len());
    let wrong = outcomes
        .iter()
        .zip(expected)
        .enumerate()
        .filter(|(_, (outcome, expected))| !outcome.contains(expected));
    assert_eq!(Vec::from_iter(wrong), []);
}

#[tokio::test]
async fn a_query_is_read_exactly_and_changes_nothing() {
    let applications = [Database::sqlite(), Database::postgres().await, Database::mariadb().await];
    let mut sides = Vec::new();
    for application in &applications {
        application
            .execute("CREATE TABLE t (id CHAR(9), amount DECIMAL(20, 3), day DATE, title TEXT)")
            .await;
        application.execute("INSERT INTO t VALUES ('A-2', -7, '2027-02-01', NULL), ('A-1', 1234.5, '2027-01-13', 'Tea, 绿茶')").await;
        let side = |query: &str| format!("url = '{}', query = '{query}'", application.url);
        sides.extend(
            [
                "DELETE FROM t RETURNING id",
                "SELECT id AS key, amount, day, title FROM t",
                "SELECT id FROM t",
            ]
            .map(side),
        );
    }
    sides.push(format!(
        "url = '{}', query = 'SELECT 1 / (5000 - n) AS key FROM generate_series(1, 9000) n'",
        applications[1].url
    ));
    sides.push(format!(
        "url = '{}', query = 'SELECT id AS key, CAST(amount AS money) FROM t'",
        applications[1].url
    ));
    let expected = ["The query failed", "agrees", "no column named key"].repeat(3);
    assert_each(
        outcomes(&Database::sqlite(), &sides).await,
        expected.into_iter().chain(["division by zero", "agrees"]),
    );
}

#[tokio::test]
async fn a_file_is_read_as_people_save_it() {
    let utf16 = |text: &str| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes))
    };
    let gbk = encoding_rs::GBK
        .encode("交易号,金额,Title\n`A-1,￥1234.50,\"Tea, 绿茶\"\n`A-2,-7.00,\n总计\n2,1227.50\n")
        .0
        .into_owned();
    let statement = "columns = { key = '交易号', amount = '金额' }";
    let files: [(Vec<u8>, &str, &str); 14] = [
        ("\u{feff}sep=;\r\nStatement, January\r\n\r\n KEY ;Amount;Day;Title;\r\nA-1;1.234,50 €;13.01.2027;Tea, 绿茶;\r\n;;;;\r\nA-2;-7,00;01.02.2027;;".into(), "", "agrees"),
        (utf16("key\tamount\tday\n=\"A-1\"\t$1,234.50\t1/13/2027\nA-2\t(7.00)\t2/1/2027\n"), "", "agrees"),
        (gbk.clone(), &format!(", encoding = 'gbk', footer = 2, {statement}"), "agrees"),
        (gbk.clone(), &format!(", encoding = 'gbk', {statement}"), "Line 4 has 1 values"),
        (gbk, &format!(", {statement}"), "`encoding`"),
        ("key;day;unused\nA-1;01/02/2027;1.234\n".into(), "", r###"The column "day" has values like "##/##/####", which can be read in two ways"###),
        ("key;amount;unused\nA-1;1234,5;1.234\nA-2;-7;5".into(), "", "agrees"),
        ("key;Amount (EUR)\nA-1;1".into(), "", "Only keys would be compared"),
        ("key,amount\nA-1,1,234.5\n".into(), "", "Line 2 has 3 values"),
        ("key,amount\nA-1,1234.5\nA-2,-7\n,1227.5\n".into(), "", "Line 4 has no key. If it is a total"),
        ("key,amount\nA-1,1234.5\nTotal,1234.5\n".into(), "", "Line 3 is a total"),
        (format!("key;amount\n{}A-2;1.5", "A-1;1,5\n".repeat(300)).into(), "", "contradict each other"),
        (format!("key;amount\n{}A-2;$1,5", "A-1;€1,5\n".repeat(300)).into(), "", "more than one currency"),
        (b"key,title\nA-1,caf\xe9\n".into(), "", "Line 2 is not UTF-8"),
    ];
    let database = Database::sqlite();
    let side = |(name, (bytes, more, _)): (usize, &(Vec<u8>, &str, _))| {
        fs::write(database.folder.path().join(name.to_string()), bytes).unwrap();
        format!("file = '{name}'{more}")
    };
    let sides = Vec::from_iter(files.iter().enumerate().map(side));
    assert_each(outcomes(&database, &sides).await, files.map(|(.., expected)| expected));
}

/// Two items, one to a page, in the style that the path names.
async fn page(
    Path(style): Path<String>,
    Query(asked): Query<HashMap<String, usize>>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let at = asked.get("at").copied().or(asked.get("page").map(|page| page - 1)).unwrap_or(0);
    let item = [
        r#"{"id": "A-1", "sum": {"net": 1234.50}, "Title": "Tea, 绿茶"}"#,
        r#"{"id": "A-2", "sum": {"net": "-7"}}"#,
    ]
    .get(at)
    .unwrap_or(&"");
    let next = |value: &str| if at == 0 { value.to_owned() } else { "null".into() };
    let link = (style == "link" && at == 0)
        .then_some([("link", r#"</link?at=0>; rel="first", </link?at=1>; rel="next""#)]);
    let body = match &*style {
        "url" | "broken" => format!(r#"{{"items": [{item}], "next": {}}}"#, next(r#""?at=1""#)),
        "abroad" => format!(r#"{{"items": [{item}], "next": "http://127.0.0.2:1/"}}"#),
        "cursor" => format!(r#"{{"items": [{item}], "next": {}}}"#, next("1")),
        "nested" => format!(r#"{{"data": {{"rows": [{item}]}}, "total": 2}}"#),
        "deep" => format!(
            r#"{{"items": [{item}], "_links": {{"next": {{"href": {}}}}}}}"#,
            next(r#""?at=1""#)
        ),
        "limited" => {
            format!(r#"{{"items": [{item}], "errcode": {}}}"#, if at == 2 { 45009 } else { 0 })
        }
        "cut" => format!("[{item}"),
        _ => format!("[{item}]"),
    };
    let is_fine = headers["x-key"] == "k" && (&*style, at) != ("broken", 1);
    (if is_fine { StatusCode::OK } else { StatusCode::BAD_GATEWAY }, link, body)
}

#[tokio::test]
async fn an_endpoint_is_read_to_its_last_page() {
    let url = listen(Router::new().route("/{style}", get(page))).await;
    let cases = [
        ("url", "", "agrees"),
        ("link", "", "agrees"),
        ("cursor", ", next = 'next', cursor = 'at'", "agrees"),
        ("list", ", page = 'page'", "agrees"),
        ("nested", ", items = 'data.rows', offset = 'at'", "agrees"),
        ("deep", "", "agrees"),
        ("list", ", page = 'at'", "agrees"),
        ("cursor", ", next = 'nxt', cursor = 'at'", "It says that more follows"),
        ("cursor", "", "It says that more follows"),
        ("nested", ", items = 'data.rows'", "gave 1 of its 2 items"),
        ("nested", "", "no list under"),
        ("list", ", page = 'p'", "Page 3: It repeats an earlier page"),
        ("broken", "", "Page 2: The endpoint answered 502"),
        ("abroad", "", "on another host"),
        ("limited", ", page = 'page'", "It reports an error"),
        ("cut", "", "not valid JSON"),
    ];
    let sides = cases.map(|(style, more, _)| format!("url = '{url}/{style}', headers.x-key = 'k', columns = {{ key = 'id', amount = 'sum.net' }}{more}"));
    assert_each(outcomes(&Database::sqlite(), &sides).await, cases.map(|(.., expected)| expected));
}
