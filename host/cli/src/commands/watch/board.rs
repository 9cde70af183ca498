//! What `alp watch` knows, and what its keys do.

use std::ops::ControlFlow;
use std::thread::JoinHandle;

use alp_model::Error;
use alp_model::ids::ExecutionId;
use alp_session::views::{NodeView, TreeView};
use alp_session::{Client, Event, Request};
use anyhow::Result;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

const OUTPUT_BYTES: u64 = 64 << 10;
const PAGE_LINES: usize = 10;

pub struct Board {
    pub client: Client,
    pub tree: TreeView,
    pub selected: ExecutionId,
    /// The end of the selected node's transcript.
    pub output: String,
    /// The execution whose `output` is complete, and need not be read again.
    output_final: Option<ExecutionId>,
    /// How many lines the output is scrolled up from its end.
    pub scroll: usize,
    pub confirming: bool,
    pub notice: Option<String>,
    cancelling: Option<JoinHandle<Result<()>>>,
}

impl Board {
    pub fn open(client: Client, id: Option<ExecutionId>) -> Result<Self> {
        let tree = client.tree(id)?;
        Ok(Self {
            client,
            selected: tree.execution_id.clone(),
            tree,
            output: String::new(),
            output_final: None,
            scroll: 0,
            confirming: false,
            notice: None,
            cancelling: None,
        })
    }

    pub fn position(&self) -> usize {
        let rows = self.tree.rows();
        rows.iter()
            .position(|(_, node)| node.execution_id == self.selected)
            .unwrap_or_default()
    }

    pub fn node(&self) -> &NodeView {
        self.tree.rows()[self.position()].1
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.tree = self.client.tree(Some(self.selected.clone()))?;
        if self.output_final.as_ref() != Some(&self.selected) {
            self.output = self
                .read_output()
                .unwrap_or_else(|error| Error::of(error.as_ref()).message);
            self.output_final = (!self.node().status.is_live()).then(|| self.selected.clone());
        }
        if let Some(cancelling) = self.cancelling.take_if(|thread| thread.is_finished())
            && let Ok(Err(error)) = cancelling.join()
        {
            self.notice = Some(Error::of(error.as_ref()).to_string());
        }
        Ok(())
    }

    fn read_output(&self) -> Result<String> {
        let logs = alp_session::EvidenceRequest::Logs {
            id: self.selected.clone(),
            follow: false,
            last_bytes: Some(OUTPUT_BYTES),
        };
        let mut output = String::new();
        self.client
            .call::<()>(Request::Evidence(logs), &mut |event| {
                if let Event::Stdout(bytes) = event {
                    output += &String::from_utf8_lossy(&bytes);
                }
            })?;
        Ok(output)
    }

    pub fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        self.notice = None;
        let confirming = std::mem::take(&mut self.confirming);
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return ControlFlow::Break(());
            }
            KeyCode::Char('y') if confirming => {
                let client = self.client.clone();
                let id = self.selected.clone();
                // Cancel on another thread: the call blocks until the processes are dead, and the screen must keep updating.
                self.cancelling = Some(std::thread::spawn(move || client.cancel(id).map(drop)));
            }
            _ if confirming => {}
            KeyCode::Char('q') | KeyCode::Esc => return ControlFlow::Break(()),
            KeyCode::Char('c') if self.node().status.is_live() => self.confirming = true,
            KeyCode::Char('c') => {
                self.notice = Some(format!("{} has ended already", self.selected))
            }
            KeyCode::Up | KeyCode::Char('k') => self.select(self.position().saturating_sub(1)),
            KeyCode::Down | KeyCode::Char('j') => self.select(self.position() + 1),
            KeyCode::PageUp => self.scroll += PAGE_LINES,
            KeyCode::PageDown => self.scroll = self.scroll.saturating_sub(PAGE_LINES),
            KeyCode::End => self.scroll = 0,
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn select(&mut self, position: usize) {
        if let Some((_, node)) = self.tree.rows().get(position) {
            self.selected = node.execution_id.clone();
            self.scroll = 0;
        }
    }
}
