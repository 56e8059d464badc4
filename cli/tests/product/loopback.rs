//! HTTP on this machine: a server of a test's own, and a request to one that it started.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use axum::{Router, extract::DefaultBodyLimit};
use tokio::runtime::Runtime;

/// It stops when it is dropped.
pub struct Server {
    pub url: String,
    _runtime: Runtime,
}

impl Server {
    pub fn of(router: Router) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async {
            axum::serve(listener, router.layer(DefaultBodyLimit::disable())).await
        });
        Self {
            url,
            _runtime: runtime,
        }
    }
}

/// The status and the body. `header` is one more line, or else takes the place of the host's.
pub fn request(method: &str, url: &str, header: &str) -> (u16, String) {
    let (address, path) = url
        .strip_prefix("http://")
        .unwrap()
        .split_once('/')
        .unwrap();
    let host = if header.starts_with("Host:") {
        String::new()
    } else {
        format!("Host: {address}\r\n")
    };
    let head = format!("{method} /{path} HTTP/1.1\r\nConnection: close\r\n{host}{header}");
    let mut stream = TcpStream::connect(address).unwrap();
    let mut answer = String::new();
    write!(stream, "{}\r\n\r\n", head.trim_end()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    (
        answer[9..12].parse().unwrap(),
        answer.split_once("\r\n\r\n").unwrap().1.to_owned(),
    )
}
