-- thindb's language server, for Neovim 0.12. Turn it on with `vim.lsp.enable("thindb")`.

-- Neovim draws a line's inlay hints once for each edit, with those of the servers that have answered by then.
-- thindb's are drawn here instead, so that it and a slower server do not hide each other's.
local namespace = vim.api.nvim_create_namespace("thindb.hints")

---@param hints lsp.InlayHint[]?
---@param context lsp.HandlerContext
local function draw_hints(_, hints, context)
  local buffer = assert(context.bufnr)
  if not vim.api.nvim_buf_is_loaded(buffer) or context.version ~= vim.lsp.util.buf_versions[buffer] then
    return
  end
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  local lines = vim.api.nvim_buf_get_lines(buffer, 0, -1, true)
  for _, hint in ipairs(hints or {}) do
    local at = hint.position
    local column = vim.str_byteindex(lines[at.line + 1] or "", "utf-16", at.character, false)
    local look = { virt_text = { { " " }, { hint.label, "LspInlayHint" } }, virt_text_pos = "inline", strict = false }
    vim.api.nvim_buf_set_extmark(buffer, namespace, at.line, column, look)
  end
end

-- Neovim's own handler passes over the buffers that no window shows.
---@param context lsp.HandlerContext
local function ask_for_hints(_, _, context)
  for buffer in pairs(assert(vim.lsp.get_client_by_id(context.client_id)).attached_buffers) do
    if vim.lsp.inlay_hint.is_enabled({ bufnr = buffer }) then
      vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
    end
  end
  return vim.NIL
end

vim.api.nvim_set_decoration_provider(namespace, {
  on_win = function(_, _, buffer)
    local is_attached = #vim.lsp.get_clients({ bufnr = buffer, name = "thindb" }) > 0
    if not (is_attached and vim.lsp.inlay_hint.is_enabled({ bufnr = buffer })) then
      vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
    end
    return false
  end,
})

---@type vim.lsp.Config
return {
  cmd = { "thindb", "lsp" },
  filetypes = { "c", "cpp", "rust" },
  handlers = { ["textDocument/inlayHint"] = draw_hints, ["workspace/inlayHint/refresh"] = ask_for_hints },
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
