use nixie_api::{Body, BodyFormat};

use super::{compression::Compression, layout::SHOWN_BYTES, *};
use crate::message::Content;

fn content(content_type: &str, encoding: &str, body: &[u8]) -> Content {
    let mut content = Content { body: body.into(), ..Content::default() };
    content.envelope.properties.content_type = Some(content_type.into());
    content.envelope.properties.content_encoding = Some(encoding.into());
    content
}

fn shown(content_type: &str, body: &[u8]) -> Body {
    view(&Decoder::default().show(&content(content_type, "", body)))
}

fn on_one_line(body: &Body) -> String {
    nixie_api::json::one_line(&body.text, "").unwrap()
}

#[test]
fn text_formats_are_recognised_by_their_bytes() {
    assert_eq!(shown("", b"{\"a\":1}").format, BodyFormat::Json);
    assert_eq!(shown("", b"{\"a\":").format, BodyFormat::Text);
    assert_eq!(shown("", b"x^ is not zlib").format, BodyFormat::Text);
    assert_eq!(shown("", b"<a></b>").format, BodyFormat::Text);
    let xml = shown("", br#"<!DOCTYPE a [<!ENTITY e "x">]><a><b n="1.10">&e;</b></a>"#);
    assert_eq!(xml.format, BodyFormat::Xml);
    assert!(xml.text.ends_with("<a>\n  <b n=\"1.10\">&e;</b>\n</a>"), "{}", xml.text);
    let binary = shown("", b"\x08\x01hi");
    assert_eq!((binary.format, binary.editable), (BodyFormat::Binary, false));
    assert_eq!(binary.text, format!("00000000  {:39}  ..hi\n", "0801 6869"));
}

#[test]
fn an_edit_is_encoded_back_the_way_that_the_body_came() {
    // The bytes of 旧 and 新.
    let charsets: [(_, _, &[u8], &[u8]); 6] = [
        ("text/plain; charset=\"gbk\"", "", b"\xbe\xc9", b"\xd0\xc2"),
        ("text/plain", "gzip:GB2312", b"\xbe\xc9", b"\xd0\xc2"),
        ("text/plain;CHARSET=UTF-16BE", "", b"\x65\xe7", b"\x65\xb0"),
        ("", "", b"\xff\xfe\xe7\x65", b"\xff\xfe\xb0\x65"),
        ("", "", b"\xef\xbb\xbf\xe6\x97\xa7", b"\xef\xbb\xbf\xe6\x96\xb0"),
        ("", "utf-8", b"\xe6\x97\xa7", b"\xe6\x96\xb0"),
    ];
    for (content_type, encoding, old, new) in charsets {
        for compression in
            [None, Some(Compression::Gzip), Some(Compression::Zlib), Some(Compression::Deflate)]
        {
            let pack = |bytes: &[u8]| {
                compression.map_or(bytes.into(), |compression| compression.compress(bytes))
            };
            let label = if compression == Some(Compression::Deflate) { "deflate, " } else { "" };
            let content = content(content_type, &format!("{label}{encoding}"), &pack(old));
            let decoded = Decoder::default().decode(&content);
            assert_eq!(
                decoded.text.as_deref(),
                Some("旧"),
                "{content_type} {encoding} {compression:?}"
            );
            assert_eq!(decoded.encode("新"), Ok(pack(new)));
        }
    }
}

#[test]
fn an_edit_that_the_charset_cannot_hold_is_refused() {
    let latin = content("", "", b"<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9</a>");
    let decoded = Decoder::default().decode(&latin);
    assert!(decoded.text.as_deref().unwrap().ends_with("<a>é</a>"));
    assert_eq!(decoded.encode("é新").unwrap_err(), "The body is in ISO-8859-1, which has no '新'.");
    for (charset, character) in
        [("latin1", "€"), ("US-ASCII", "é"), ("gb2312", "€"), ("gb2312", "镕")]
    {
        let content = content(&format!("text/plain; charset={charset}"), "", b"a");
        assert!(Decoder::default().decode(&content).encode(character).is_err(), "{charset}");
    }
}

#[test]
fn a_damaged_body_says_what_is_wrong_with_it() {
    let cut = &Compression::Gzip.compress(b"some text")[..12];
    assert_eq!(shown("", cut).problem.unwrap(), "It is gzip, but damaged or cut short.");
    assert!(
        shown("application/json", b"\"\xe9\"").problem.unwrap().ends_with("not text in UTF-8.")
    );
    for bytes in [b"\0a", b"a\0"] {
        assert_eq!(shown("text/plain; charset=UTF-16", bytes).text, "a");
    }
}

#[test]
fn a_byte_string_that_is_text_is_shown_as_text() {
    let body = shown("application/x-msgpack", b"\x82\xc4\x03pin\xc4\x0212\xa1b\xc4\x02a\0");
    assert_eq!(on_one_line(&body), r#"{"pin":"12","b":"0x6100"}"#);
}

#[test]
fn binary_formats_are_shown_as_exact_json_and_not_edited() {
    let message_pack =
        b"\x83\xa1z\xcf\x00\x23\x86\xf2\x6f\xc1\x00\x01\x07\x92\xc3\xc0\xa1b\xc4\x01\xff";
    let cbor = b"\xa3\x61z\x1b\x00\x23\x86\xf2\x6f\xc1\x00\x01\x07\x82\xf5\xf6\x61b\x41\xff";
    for (content_type, bytes) in
        [("application/x-msgpack", &message_pack[..]), ("application/cbor", cbor)]
    {
        let body = shown(content_type, &Compression::Gzip.compress(bytes));
        assert_eq!(on_one_line(&body), r#"{"z":10000000000000001,"7":[true,null],"b":"0xff"}"#);
        assert_eq!((body.editable, body.encodings), (false, vec!["gzip".into()]));
        assert!(
            shown(content_type, &[bytes, b"more"].concat()).problem.unwrap().contains("not valid")
        );
    }
}

#[test]
fn protobuf_is_read_with_its_schema() {
    let folder = tempfile::tempdir().unwrap();
    let schema = folder.path().join("order.proto");
    std::fs::write(
        &schema,
        "syntax = 'proto3'; package shop; message Order { string order_id = 1; int64 cents = 2; }",
    )
    .unwrap();
    let order =
        content("application/x-protobuf; messageType=shop.Order", "", b"\x0a\x02A1\x10\x96\x01");
    let decoder = Decoder::with_schemas(&[schema]).unwrap();
    assert_eq!(on_one_line(&view(&decoder.show(&order))), r#"{"order_id":"A1","cents":150}"#);
    assert!(view(&Decoder::default().show(&order)).problem.unwrap().contains("list its schema"));
    assert_ne!(decoder.identity(), Decoder::default().identity());
}

#[test]
fn nested_anys_are_read_only_to_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let schema = folder.path().join("box.proto");
    let source = "syntax = 'proto3'; import 'google/protobuf/any.proto';
                  message Box { google.protobuf.Any inside = 1; }";
    std::fs::write(&schema, source).unwrap();
    let decoder = Decoder::with_schemas(&[schema]).unwrap();
    let field = |tag: u8, bytes: Vec<u8>| {
        let mut field = vec![tag];
        prost_reflect::prost::encode_length_delimiter(bytes.len(), &mut field).unwrap();
        [field, bytes].concat()
    };
    let problem = |depth| {
        let bytes = (0..depth).fold(Vec::new(), |inner, _| {
            field(
                0x0a,
                [field(0x0a, b"type.googleapis.com/Box".into()), field(0x12, inner)].concat(),
            )
        });
        view(&decoder.show(&content("application/x-protobuf; messageType=Box", "", &bytes))).problem
    };
    assert_eq!(problem(10), None);
    assert!(problem(5_000).unwrap().contains("nests over 64"));
}

#[test]
fn past_a_limit_a_body_is_shown_as_hex_with_the_reason() {
    for (content_type, bytes, words) in [
        ("", Compression::Gzip.compress(&vec![b' '; (32 << 20) + 1]), "expands to over 32 MiB"),
        ("application/msgpack", [vec![0x91; 100_000], vec![0]].concat(), "nests over 64"),
        ("application/cbor", [vec![0x81; 100_000], vec![0]].concat(), "nests over 64"),
        ("application/cbor", vec![0; (4 << 20) + 1], "up to 4 MiB"),
    ] {
        let body = shown(content_type, &bytes);
        assert!(
            body.format == BodyFormat::Binary && body.problem.unwrap().contains(words),
            "{words}"
        );
    }
}

#[test]
fn a_long_body_is_cut_between_characters() {
    for bytes in ["字".repeat(SHOWN_BYTES).into_bytes(), vec![0; SHOWN_BYTES]] {
        let body = shown("", &bytes);
        assert!(body.truncated && body.text.len() <= SHOWN_BYTES);
        assert_eq!(body.size, bytes.len());
    }
}
