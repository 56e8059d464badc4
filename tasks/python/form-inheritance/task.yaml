id: form-inheritance
title: Let forms inherit from other forms
kind: feature
prompt: |
  We have eleven sign-up forms that each repeat the same contact and address fields, because
  subclassing a form gives you an empty one. Could you add inheritance? I want to write

      class TradeSignup(Contact, Address):
          vat_number = Text()

  and get the fields, checks and options of both. We settled the details in last week's
  design review and they are written up under docs/. Forms that inherit from nothing but
  `Form` must behave as they do now.
test: python3 -m pytest .skillarena-hidden
protected:
  - tests/test_forms.py
