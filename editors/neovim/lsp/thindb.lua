-- thindb's language server, for Neovim 0.12. Turn it on with `vim.lsp.enable("thindb")`.

---@type vim.lsp.Config
return {
  cmd = { "thindb", "lsp" },
  filetypes = { "c", "cpp", "rust" },
  ---@param buffer integer
  ---@param start fun(root: string)
  root_dir = function(buffer, start)
    start(vim.fs.root(buffer, { ".thindb", ".git" }) or vim.fn.getcwd())
  end,
  ---@param buffer integer
  on_attach = function(_, buffer)
    vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
    vim.lsp.codelens.enable(true, { bufnr = buffer })
  end,
}
